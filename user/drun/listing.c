#include "drun/listing.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include <stdio.h>

/* NULL past the last. */
static const char *argument_type(struct d_script *script, const struct d_probe *probe, size_t index)
{
	const struct d_argument *argument = &probe->trigger->hook->arguments[index];

	if (probe->trigger->kind == D_TRIGGER_USER && !probe->arguments[index].size)
		return NULL;
	return argument->kernel_type ? d_type_name(&script->types, argument->kernel_type)
				     : argument->type;
}

static void list_as_json(struct strbuf *out, const struct d_probe *probe, const char *provider)
{
	json_open(out, NULL, '{');
	json_string(out, "type", "listed");
	json_time(out, "time", clock_ns(CLOCK_REALTIME));
	json_uint(out, "id", probe->id);
	json_string(out, "provider", provider);
	json_string(out, "module", probe->fields[D_MODULE]);
	json_string(out, "function", probe->fields[D_FUNCTION_NAME]);
	json_string(out, "name", probe->fields[D_NAME]);
	json_end_record(out);
}

static void put_line(struct strbuf *out, const char *id, const char *provider,
		     const char *const *fields)
{
	AUTO_FREE char *line = must_printf("%5s %10s %17s %33s %s", id, provider, fields[D_MODULE],
					   fields[D_FUNCTION_NAME], fields[D_NAME]);

	text_escape_string(out, line);
	strbuf_putc(out, '\n');
}

static int by_id(const void *a, const void *b)
{
	return COMPARE((*(const struct d_probe *const *)a)->id,
		       (*(const struct d_probe *const *)b)->id);
}

void d_list_probes(struct strbuf *out, struct d_probes *probes, bool verbose)
{
	struct d_script *script = probes->script;
	AUTO_ARENA arena = {};

	vec_sort(&probes->all, by_id);
	if (!script->options.json)
		put_line(out, "ID", "PROVIDER",
			 (const char *[]){ "", "MODULE", "FUNCTION", "NAME" });
	vec_for_each(each, &probes->all) {
		const struct d_probe *probe = *each;
		const char *provider = probe->fields[D_PROVIDER], *type;

		if (probe->unlisted)
			continue;
		if (probe->trigger->kind == D_TRIGGER_USER)
			provider = probe->pid ? arena_printf(&arena, "%s%d", provider, probe->pid)
					      : arena_printf(&arena, "%s*", provider);
		if (script->options.json) {
			list_as_json(out, probe, provider);
			continue;
		}
		put_line(out, arena_printf(&arena, "%u", probe->id), provider, probe->fields);
		for (size_t i = 0;
		     verbose && i < FT_MAX_ARGS && (type = argument_type(script, probe, i)); i++)
			strbuf_printf(out, "\targs[%zu]: %s\n", i, type);
	}
}

static void put_instruction(struct strbuf *out, const struct bpf_insn *i)
{
	static const char *const operations[16] = {
		"+=",  "-=",  "*=", "/=", "|=", "&=",	"<<=",
		">>=", "= -", "%=", "^=", "=",	"s>>=", "swap"
	};
	static const char *const tests[16] = { "",    "==", ">", ">=", "&",  "!=", "s>",
					       "s>=", "",   "",	 "<",  "<=", "s<", "s<=" };
	static const int bits[] = { 32, 16, 8, 64 };
	int class = BPF_CLASS(i->code), op = BPF_OP(i->code), size = bits[BPF_SIZE(i->code) >> 3];
	char width = class == BPF_ALU || class == BPF_JMP32 ? 'w' : 'r', operand[16];

	if (BPF_SRC(i->code) == BPF_X)
		snprintf(operand, sizeof(operand), "%c%d", width, i->src_reg);
	else
		snprintf(operand, sizeof(operand), "%d", i->imm);
	if (class == BPF_LD)
		strbuf_printf(out, "r%d = %s0x%llx", i->dst_reg,
			      !i->src_reg		      ? ""
			      : i->src_reg == BPF_PSEUDO_FUNC ? "function "
							      : "map ",
			      (unsigned long long)(uint32_t)i[1].imm << 32 | (uint32_t)i->imm);
	else if (class == BPF_LDX)
		strbuf_printf(out, "r%d = *(u%d *)(r%d %+d)", i->dst_reg, size, i->src_reg, i->off);
	else if (class == BPF_ST)
		strbuf_printf(out, "*(u%d *)(r%d %+d) = %d", size, i->dst_reg, i->off, i->imm);
	else if (class == BPF_STX)
		strbuf_printf(out, "*(u%d *)(r%d %+d) %s r%d", size, i->dst_reg, i->off,
			      BPF_MODE(i->code) == BPF_ATOMIC ? "atomic" : "=", i->src_reg);
	else if (class == BPF_ALU || class == BPF_ALU64)
		strbuf_printf(out, "%c%d %s %s", width, i->dst_reg, operations[op >> 4], operand);
	else if (op == BPF_CALL)
		strbuf_printf(out, i->src_reg ? "call %+d" : "call helper %d", i->imm);
	else if (op == BPF_EXIT)
		strbuf_puts(out, "exit");
	else if (op == BPF_JA)
		strbuf_printf(out, "goto %+d", i->off);
	else
		strbuf_printf(out, "if %c%d %s %s goto %+d", width, i->dst_reg, tests[op >> 4],
			      operand, i->off);
}

void d_list_instructions(struct strbuf *out, const struct d_probes *probes)
{
	vec_for_each(trigger, &probes->triggers) {
		const struct d_hook *hook = (*trigger)->hook;

		if (hook->code.count)
			strbuf_printf(out, "\nDisassembly of the program for %s:\n",
				      (*trigger)->target);
		for (size_t pc = 0; pc < hook->code.count;
		     pc += 1 + (BPF_CLASS(hook->code.items[pc].code) == BPF_LD)) {
			strbuf_printf(out, "%6zu: ", pc);
			put_instruction(out, &hook->code.items[pc]);
			strbuf_putc(out, '\n');
		}
	}
}
