/* A learned controller for the $rig, written by sim2real. README.md says how to use it. */

#ifndef STUDENT_H
#define STUDENT_H

#ifdef __cplusplus
extern "C" {
#endif

#define STUDENT_ID 0x${id}UL
#define STUDENT_RATE_HZ $rate

enum { $readings, STUDENT_READINGS };
enum { $commands, STUDENT_COMMANDS };
enum { STUDENT_FREE, $stops };

/* For firmware that serves students with and without a sensor. */
$reads

/* Whether a stop holds until the next student_reset. The others lift by themselves. */
#define STUDENT_DISARMS(stop) ($disarms)

typedef struct { float kept[$kept]; } student_state;

/* Call it before each run. */
void student_reset(student_state *state);

/* Call it STUDENT_RATE_HZ times a second. It returns STUDENT_FREE, or the stop that is in force,
   and then the commands are the safe ones. */
int student_step(student_state *state, const float readings[STUDENT_READINGS],
                 float commands[STUDENT_COMMANDS]);

/* If student.c is compiled with STUDENT_PAUSES, a step calls this often. You supply it. */
void student_pause(void);

/* In student_test.c: how many results differ from those of the student that was scored. */
int student_test(void);

#ifdef __cplusplus
}
#endif

#endif
