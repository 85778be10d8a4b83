#include "usdt/notes.h"

#include "arch/host.h"
#include "base/cursor.h"
#include "base/text.h"

#define NOTE_OWNER "stapsdt"
#define NOTE_TYPE 3
#define MAX_NAME_SIZE 256
#define MAX_ARGUMENTS_SIZE 4096

void usdt_normalize_name(char *name)
{
	char *to = name;

	for (; *name; name++) {
		bool pair = name[0] == '_' && name[1] == '_';

		*to++ = (char)(pair ? '-' : *name);
		name += pair;
	}
	*to = '\0';
}

/* A breakpoint in the middle of an instruction would corrupt the target, so insist on the nop. */
static bool is_probe_site(const struct elf_file *file, uint64_t address)
{
	const GElf_Phdr *segment = elf_file_segment_at(file, address);
	uint8_t code[4] = {};

	elf_file_read(file, address, code, sizeof(code));
	return segment && (segment->p_flags & PF_X) && code_is_nop(code);
}

static bool locate_semaphore(const struct elf_file *file, struct usdt_note *note)
{
	const GElf_Phdr *segment = elf_file_segment_at(file, note->semaphore);

	return segment && (segment->p_flags & PF_W) && note->semaphore % sizeof(uint16_t) == 0 &&
	       elf_file_offset_of(file, note->semaphore, &note->semaphore_offset);
}

static void add_note(const struct elf_file *file, uint64_t base, struct cursor cursor,
		     struct usdt_notes *notes)
{
	uint64_t address = cursor_uint(&cursor, 8), linked_base = cursor_uint(&cursor, 8);
	uint64_t semaphore = cursor_uint(&cursor, 8);
	/* A prelinker moves the file but not its notes; .stapsdt.base shows by how much. */
	uint64_t moved = base && linked_base ? base - linked_base : 0;
	struct usdt_note note = { .address = address + moved,
				  .semaphore = semaphore ? semaphore + moved : 0 };
	const char *provider = cursor_string(&cursor), *name = cursor_string(&cursor);
	const char *arguments = cursor_string(&cursor);

	if (cursor.failed || !provider[0] || !name[0] || strlen(provider) > MAX_NAME_SIZE ||
	    strlen(name) > MAX_NAME_SIZE || strlen(arguments) > MAX_ARGUMENTS_SIZE ||
	    !is_probe_site(file, note.address) || (semaphore && !locate_semaphore(file, &note))) {
		/* A linker leaves the note of a discarded function, at an address near 0. */
		notes->damaged += address >= (uint64_t)getpagesize() || cursor.failed;
		return;
	}
	elf_file_offset_of(file, note.address, &note.offset);
	note.provider = arena_strdup(&notes->arena, provider);
	note.name = arena_strdup(&notes->arena, name);
	note.arguments = arena_strdup(&notes->arena, arguments);
	usdt_normalize_name((char *)note.name);
	vec_push(&notes->sites, note);
}

void usdt_notes_read(const struct elf_file *file, struct usdt_notes *notes)
{
	GElf_Shdr header;
	uint64_t base = elf_file_section(file, ".stapsdt.base", &header) ? header.sh_addr : 0;
	Elf_Scn *section = elf_file_section(file, ".note.stapsdt", &header);
	Elf_Data *data = elf_getdata(section, NULL);
	size_t at = 0, name, description;
	GElf_Nhdr note;

	for (size_t next; data && (next = gelf_getnote(data, at, &note, &name, &description));
	     at = next) {
		const char *bytes = data->d_buf;

		if (note.n_type == NOTE_TYPE && note.n_namesz == sizeof(NOTE_OWNER) &&
		    !memcmp(bytes + name, NOTE_OWNER, sizeof(NOTE_OWNER)))
			add_note(file, base, cursor_over(bytes + description, note.n_descsz),
				 notes);
	}
	notes->damaged += section ? at < header.sh_size : base && file->too_large;
}

void usdt_notes_deinit(struct usdt_notes *notes)
{
	vec_free(&notes->sites);
	arena_deinit(&notes->arena);
}

bool usdt_semaphore_is_aliased(const struct elf_file *file, uint64_t semaphore_offset)
{
	uint64_t page = semaphore_offset / (uint64_t)getpagesize();
	int mappings = 0;

	vec_for_each(segment, &file->segments)
		mappings += segment->p_type == PT_LOAD && (segment->p_flags & PF_W) &&
			    segment->p_filesz &&
			    page >= segment->p_offset / (uint64_t)getpagesize() &&
			    page <= (segment->p_offset + segment->p_filesz - 1) /
					    (uint64_t)getpagesize();
	return mappings > 1;
}
