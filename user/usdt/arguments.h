/* Compiles a note's argument list, of the form "SIZE@OPERAND ...", for the kernel's handler. */
#pragma once

#include "elf/symtab.h"
#include "model/event.h"
#include "usdt/catalogue.h"
#include "usdt/notes.h"
#include "usdt/spec.h"

/* The file that the notes are from, and its symbols, which are read if an operand names one. */
struct argument_scope {
	const struct elf_file *file;
	struct symtab symbols;
	bool symbols_read;
	size_t symbols_searched;
};

void argument_scope_deinit(struct argument_scope *scope);

struct site_arguments {
	struct ft_site kernel;
	enum value_type types[FT_MAX_ARGS];
	const char *names[FT_MAX_ARGS]; /* or NULL */
};

/*
 * Types come from the spec, else the catalogue, else the note; spec may be NULL. An argument that
 * cannot be read is marked so and costs the others nothing. Names live in the arena.
 */
void arguments_compile(struct argument_scope *scope, const struct usdt_note *note,
		       const struct probe_spec *spec, struct arena *arena,
		       struct site_arguments *compiled);

/* The type's name in a spec. */
const char *value_type_name(enum value_type type);
