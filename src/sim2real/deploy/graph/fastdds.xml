<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS 3 asks other nodes to describe message types that it has not seen. It handles their
     replies without a lock (TypeLookupManager::notify_callbacks), so a node can crash whenever
     another one starts. ROS matches topics by their types' names, and needs no such lookup. -->
<profiles xmlns="http://www.eprosima.com">
  <participant profile_name="sim2real" is_default_profile="true">
    <rtps>
      <propertiesPolicy>
        <properties>
          <property>
            <name>fastdds.type_propagation</name>
            <value>registration_only</value>
          </property>
        </properties>
      </propertiesPolicy>
    </rtps>
  </participant>
</profiles>
