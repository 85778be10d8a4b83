/* A file's probe notes with their arguments; or, for input that is not ELF, one argument list. */
#include "fuzz.h"
#include "usdt/arguments.h"

/* The kernel's handler indexes and reads by what is compiled here. */
static void check_arguments(struct argument_scope *scope, const struct usdt_note *note)
{
	const struct probe_spec typed = { .types = { ARG_COUNTED_STR, ARG_FLOAT, ARG_STR } };
	const struct probe_spec *const specs[] = { NULL, &typed };
	AUTO_ARENA arena = {};

	array_for_each(spec, specs) {
		struct site_arguments compiled;
		const struct ft_site *site = &compiled.kernel;

		arguments_compile(scope, note, *spec, &arena, &compiled);
		require(site->arg_count <= FT_MAX_ARGS && site->string_count <= site->arg_count);
		for (const struct ft_arg *arg = site->args; arg < site->args + site->arg_count;
		     arg++) {
			if (!(arg->flags & FT_ARG_AVAILABLE))
				continue;
			require(arg->size >= 1 && arg->size <= sizeof(uint64_t) && arg->scale <= 8);
			require(arg->base < FT_SLOTS && arg->index < FT_SLOTS &&
				arg->origin < FT_SLOTS);
			require(!(arg->flags & FT_ARG_COUNTED) ||
				arg + 1 < site->args + site->arg_count);
		}
	}
}

static void check_file(const struct elf_file *file)
{
	CLEANUP(argument_scope_deinit) struct argument_scope scope = { file };
	CLEANUP(usdt_notes_deinit) struct usdt_notes notes = {};

	usdt_notes_read(file, &notes);
	vec_for_each(note, &notes.sites) {
		uint8_t code;

		/* A breakpoint goes there, so it has to be a byte of the file. */
		require(pread(file->fd, &code, 1, (off_t)note->offset) == 1);
		require(note->provider[0] && note->name[0]);
		usdt_semaphore_is_aliased(file, note->semaphore_offset);
		check_arguments(&scope, note);
	}
}

static void check_list(const char *list)
{
	GElf_Phdr tls = { .p_type = PT_TLS, .p_memsz = 12, .p_align = 8 };
	const struct elf_file file = { .segments = { &tls, 1 } };
	CLEANUP(argument_scope_deinit) struct argument_scope scope = { &file };

	vec_push(&scope.symbols.symbols, { 0x4000, 8, "global", .type = STT_OBJECT });
	vec_push(&scope.symbols.symbols, { 4, 4, "local", .type = STT_TLS });
	scope.symbols_read = true;
	check_arguments(&scope, &(struct usdt_note){ "python", "function-entry", list, 0x1000 });
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *text = input_string(data, size);
	AUTO_ELF_FILE file =
		strncmp(text, ELFMAG, SELFMAG) ? NULL : elf_file_from_bytes(data, size);

	if (file)
		check_file(file);
	else
		check_list(text);
	return 0;
}
