/* /proc and /sys, for a root that has neither and no program to mount them with. */
#pragma once

/*
 * Mounts each whose folder is missing or empty, in a mount namespace of our own. It needs
 * CAP_SYS_ADMIN, and must come before any thread. A failure is left to the checks that follow.
 */
void mounts_supply_missing(void);
