"""The basics that every layer uses: params, named signals, units, files and errors."""
