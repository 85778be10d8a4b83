#include "store/core_file.h"

#include <elf.h>
#include <signal.h>
#include <stdio.h>
#include <sys/procfs.h>

#include "base/text.h"
#include "capture_plan.h"

/* In the kernel half, so that it meets nothing of the process. */
#define LIBRARY_LIST_ADDRESS 0xffff900000000000ULL

static void pad(struct strbuf *out, size_t alignment)
{
	while (out->size % alignment)
		strbuf_putc(out, '\0');
}

static void put_note(struct strbuf *notes, uint32_t type, const void *bytes, size_t size)
{
	/* The notes that only one CPU has are numbered from here on. */
	const char *owner = type >= NT_PPC_VMX && type <= UINT16_MAX ? "LINUX" : "CORE";
	Elf64_Nhdr header = { strlen(owner) + 1, size, type };

	strbuf_put(notes, &header, sizeof(header));
	strbuf_put(notes, owner, header.n_namesz);
	pad(notes, sizeof(uint32_t));
	strbuf_put(notes, bytes, size);
	pad(notes, sizeof(uint32_t));
}

static void put_thread(struct strbuf *notes, const struct report *report, uint32_t tid,
		       const struct registers *regs)
{
	struct elf_prstatus status = { .pr_cursig = (short)report->fault.signal,
				       .pr_pid = (pid_t)tid };
	const struct arch *arch = report->snapshot->arch;
	uint64_t words[MAX_CORE_WORDS + 1] = {}; /* the last says that no FPU state follows */
	uint64_t bits = ~address_mask(arch, report->snapshot->stack_start) & ~arch->tag_mask;
	uint64_t signature[] = { bits, bits }; /* for data and for code */
	AUTO_STRBUF note = {};

	memcpy(words, arch->core_defaults, sizeof(arch->core_defaults));
	arch_for_each_register(info, arch)
		if (info->slot < arch->core_words)
			words[info->slot] = regs->value[info->reg];
	strbuf_put(&note, &status, offsetof(struct elf_prstatus, pr_reg));
	strbuf_put(&note, words, (arch->core_words + 1) * sizeof(*words));
	put_note(notes, NT_PRSTATUS, note.data, note.size);
	if (arch->core_tls_note)
		put_note(notes, arch->core_tls_note, &regs->value[REGISTER_TLS], sizeof(uint64_t));
	if (arch->core_signature_note)
		put_note(notes, arch->core_signature_note, signature, sizeof(signature));
}

static void put_process(struct strbuf *notes, const struct report *report)
{
	const struct snapshot *snapshot = report->snapshot;
	struct elf_prpsinfo process = { .pr_pid = (pid_t)snapshot->pid };
	siginfo_t signal = { .si_signo = report->fault.signal, .si_code = report->fault.code };
	AUTO_STRBUF command = {};
	size_t words = 0;

	vec_for_each(argument, &snapshot->argv)
		strbuf_printf(&command, "%s%s", command.size ? " " : "", *argument);
	snprintf(process.pr_psargs, sizeof(process.pr_psargs), "%s", strbuf_string(&command));
	comm_copy(process.pr_fname, snapshot->comm);
	put_note(notes, NT_PRPSINFO, &process, sizeof(process));
	memcpy(&signal.si_addr, &report->fault.address, sizeof(signal.si_addr));
	put_note(notes, NT_SIGINFO, &signal, sizeof(signal));
	while (words + 2 < FT_AUXV_WORDS && snapshot->auxv[words] != AT_NULL)
		words += 2;
	put_note(notes, NT_AUXV, snapshot->auxv, (words + 2) * sizeof(uint64_t));
}

static const struct snapshot_file *real_file(const struct snapshot *snapshot,
					     const struct mapping *mapping)
{
	const struct snapshot_file *file = snapshot_file_of(snapshot, mapping);

	return file && !streq(file->path, VDSO_NAME) ? file : NULL;
}

static void put_mapped_files(struct strbuf *notes, const struct snapshot *snapshot)
{
	AUTO_STRBUF table = {};
	AUTO_STRBUF names = {};
	uint64_t header[2] = { 0, snapshot->page_size };

	strbuf_put(&table, header, sizeof(header));
	vec_for_each(mapping, &snapshot->mappings) {
		const struct snapshot_file *file = real_file(snapshot, mapping);
		uint64_t entry[3] = { mapping->start, mapping->end,
				      mapping->offset / snapshot->page_size };

		/* gdb would warn of each one that it cannot open. */
		if (!file || file->unlinked)
			continue;
		strbuf_put(&table, entry, sizeof(entry));
		strbuf_put(&names, file->path, strlen(file->path) + 1);
		header[0]++;
	}
	memcpy(table.data, header, sizeof(header));
	strbuf_put(&table, names.data, names.size);
	put_note(notes, NT_FILE, table.data, table.size);
}

/* The public parts of the loader's r_debug and link_map, with our own pointers as numbers. */
struct debug_header {
	uint64_t version, first, breakpoint, state, loader_base;
};

struct debug_entry {
	uint64_t bias, name, dynamic, next, previous;
};

static void add_library(struct strbuf *list, size_t *last, const struct mapping *mapping,
			const struct snapshot_file *file, const char *name)
{
	uint64_t address = LIBRARY_LIST_ADDRESS + list->size;
	struct debug_entry entry = { mapping->bias, address + sizeof(entry),
				     mapping->bias + file->dynamic, 0,
				     *last ? LIBRARY_LIST_ADDRESS + *last : 0 };

	memcpy(list->data + (*last ? *last + offsetof(struct debug_entry, next)
				   : offsetof(struct debug_header, first)),
	       &address, sizeof(address));
	*last = list->size;
	strbuf_put(list, &entry, sizeof(entry));
	strbuf_put(list, name, strlen(name) + 1);
	pad(list, sizeof(uint64_t));
}

/*
 * gdb finds libraries by the loader's list, which is in memory that we do not copy. So make one,
 * outside the process's address space, and point the program's DT_DEBUG at it.
 */
static void add_library_list(const struct snapshot *snapshot, struct memory *memory)
{
	AUTO_FREE bool *listed = must_calloc(snapshot->files.count + 1, sizeof(bool));
	const uint64_t address = LIBRARY_LIST_ADDRESS;
	AUTO_STRBUF list = {};
	size_t last = 0;

	strbuf_put(&list, &(struct debug_header){ .version = 1 }, sizeof(struct debug_header));
	for (int program = 1; program >= 0; program--) {
		vec_for_each(mapping, &snapshot->mappings) {
			const struct snapshot_file *file = real_file(snapshot, mapping);

			if (!file || !file->dynamic || !(mapping->flags & FT_MAP_EXEC) ||
			    listed[mapping->file] ||
			    (mapping->file == snapshot->exe_file) != program ||
			    (program ? !file->debug_slot : !last))
				continue;
			listed[mapping->file] = true;
			add_library(&list, &last, mapping, file, program ? "" : file->path);
			if (program)
				memory_patch(memory, mapping->bias + file->debug_slot, &address,
					     sizeof(address));
		}
	}
	if (last)
		memory_patch(memory, address, list.data, list.size);
}

static void put_segment(struct strbuf *core, const struct snapshot *snapshot,
			const struct memory_region *region, uint64_t offset)
{
	const struct mapping *mapping = snapshot_mapping_at(snapshot, region->address);
	Elf64_Phdr segment = {
		.p_type = PT_LOAD,
		.p_flags = PF_R | (mapping && (mapping->flags & FT_MAP_EXEC) ? PF_X : PF_W),
		.p_offset = offset,
		.p_vaddr = region->address,
		.p_filesz = region->bytes.size,
		.p_memsz = region->bytes.size,
		.p_align = 1,
	};

	strbuf_put(core, &segment, sizeof(segment));
}

static void put_notes(struct strbuf *notes, const struct report *report)
{
	put_thread(notes, report, report->tid, &report->fault.regs);
	put_process(notes, report);
	put_mapped_files(notes, report->snapshot);
	vec_for_each(thread, &report->snapshot->threads)
		if (thread->tid != report->tid)
			put_thread(notes, report, thread->tid, &thread->regs);
}

void core_file_build(const struct report *report, struct strbuf *core)
{
	const struct snapshot *snapshot = report->snapshot;
	CLEANUP(memory_deinit) struct memory memory = {};
	Elf64_Ehdr header = {
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			     EV_CURRENT },
		.e_type = ET_CORE,
		.e_machine = snapshot->arch->elf_machine,
		.e_version = EV_CURRENT,
		.e_phoff = sizeof(header),
		.e_ehsize = sizeof(header),
		.e_phentsize = sizeof(Elf64_Phdr),
	};
	Elf64_Phdr note_segment = { .p_type = PT_NOTE, .p_align = sizeof(uint32_t) };
	AUTO_STRBUF notes = {};
	uint64_t offset;
	size_t count;

	vec_for_each(region, &snapshot->memory.regions)
		if (region->address < FT_FOUND_AREA)
			memory_add(&memory, region->address, region->bytes.data,
				   region->bytes.size);
	add_library_list(snapshot, &memory);
	put_notes(&notes, report);

	count = MIN(memory.regions.count, PN_XNUM - 2);
	header.e_phnum = count + 1;
	note_segment.p_offset = sizeof(header) + header.e_phnum * sizeof(Elf64_Phdr);
	note_segment.p_filesz = notes.size;
	strbuf_put(core, &header, sizeof(header));
	strbuf_put(core, &note_segment, sizeof(note_segment));
	offset = note_segment.p_offset + notes.size;
	for (size_t i = 0; i < count; offset += memory.regions.items[i++].bytes.size)
		put_segment(core, snapshot, &memory.regions.items[i], offset);
	strbuf_put(core, notes.data, notes.size);
	for (size_t i = 0; i < count; i++)
		strbuf_put(core, memory.regions.items[i].bytes.data,
			   memory.regions.items[i].bytes.size);
}
