/* The commands. Each takes its own arguments from argv[1] on, and returns the exit status. */
#pragma once

int watch_command(int argc, char **argv);
int crashes_command(int argc, char **argv);
int profile_command(int argc, char **argv);
int stat_command(int argc, char **argv);
int doctor_command(int argc, char **argv);
