/* The commands. Each takes its own arguments from argv[1] on, and returns the exit status. */
#pragma once

#include <stdbool.h>

int watch_command(int argc, char **argv);
int d_command(int argc, char **argv);
/* Whether the arguments have one of the flags that select D. */
bool d_command_is_meant(int argc, char **argv);
/* As d_command(), but -h and -G go to the program of that name that builds probes. */
int dtrace_command(int argc, char **argv);
int crashes_command(int argc, char **argv);
int profile_command(int argc, char **argv);
int stacks_command(int argc, char **argv);
int stat_command(int argc, char **argv);
int doctor_command(int argc, char **argv);
