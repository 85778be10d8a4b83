/* Gives back what only the start, a reload or a crash has needed. */
#pragma once

void idle_memory_release(void);
