/* A test vector: ticks of a simulated run, with the results of the student that was scored.
   On a computer: cc -DSTUDENT_TEST_MAIN student.c student_test.c && ./a.out */

#include "student.h"

typedef struct {
  float readings[STUDENT_READINGS], commands[STUDENT_COMMANDS];
  int stop;
} tick;

static const tick TICKS[] = {
$ticks
};

int student_test(void) {
  student_state state;
  float commands[STUDENT_COMMANDS];
  int wrong = 0;
  student_reset(&state);
  for (unsigned t = 0; t < sizeof TICKS / sizeof *TICKS; t++) {
    wrong += student_step(&state, TICKS[t].readings, commands) != TICKS[t].stop;
    for (int i = 0; i < STUDENT_COMMANDS; i++) wrong += commands[i] != TICKS[t].commands[i];
  }
  return wrong;
}

#ifdef STUDENT_TEST_MAIN
#include <stdio.h>

int main(void) {
  int wrong = student_test();
  printf("%d results differ\n", wrong);
  return wrong != 0;
}
#endif
