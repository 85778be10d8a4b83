/*
 * A folder on a bpffs, in which BPF objects outlive their process. One process has it at a time.
 * Our entries all begin with "faulttrace-", which the names here leave out; others are left alone.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"

struct pin_folder {
	char *path;
	int fd;
};

/* Makes it if need be, and locks it. Close it even on failure. */
int pin_folder_open(struct pin_folder *folder, const char *path, struct error *error);
/* Removes it too, if it is empty. */
void pin_folder_close(struct pin_folder *folder);
bool pin_folder_is_at(const struct pin_folder *folder, const char *path);

void pin_folder_list(const struct pin_folder *folder, struct arena *arena, string_vec *names);
/* Returns 0 or -errno. The descriptor stays the caller's. */
int pin_folder_add(const struct pin_folder *folder, const char *name, int fd);
/* Removes the entries that match a glob. The kernel lets go of their objects a moment later. */
void pin_folder_remove(const struct pin_folder *folder, const char *glob);

/* Opens a map of that enum bpf_map_type. Returns a descriptor or -errno. */
int pin_folder_open_map(const struct pin_folder *folder, const char *name, unsigned int type,
			size_t *value_size, size_t *entries);

/* Memory that lasts as long as its entry. */
struct pinned_memory {
	void *bytes;
	size_t size;
};

/* It begins with a copy of `start`, which is there before the entry is. The rest is zero. */
int pinned_memory_create(struct pinned_memory *memory, const struct pin_folder *folder,
			 const char *name, size_t size, const void *start, size_t start_size);
int pinned_memory_open(struct pinned_memory *memory, const struct pin_folder *folder,
		       const char *name);
void pinned_memory_close(struct pinned_memory *memory);
