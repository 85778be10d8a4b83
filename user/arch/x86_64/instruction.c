/* Decodes with Zydis, and formats in AT&T syntax. */
#include <Zydis/Zydis.h>

#include "arch/x86_64/x86_64.h"

#define LOCK_PREFIX 0xf0

static enum reg to_register(ZydisRegister zydis)
{
	static const enum reg in_encoding_order[] = {
		X86_RAX, X86_RCX, X86_RDX, X86_RBX, REGISTER_SP, REGISTER_FP, X86_RSI, X86_RDI,
	};
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, zydis);

	if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
		return REGISTER_NONE;
	if (whole >= ZYDIS_REGISTER_R8)
		return X86_R(8 + whole - ZYDIS_REGISTER_R8);
	return in_encoding_order[whole - ZYDIS_REGISTER_RAX];
}

static unsigned int required_alignment(const ZydisDecodedInstruction *decoded, unsigned int size)
{
	switch (decoded->meta.exception_class) {
	case ZYDIS_EXCEPTION_CLASS_SSE1:
	case ZYDIS_EXCEPTION_CLASS_AVX1:
	case ZYDIS_EXCEPTION_CLASS_E1:
	case ZYDIS_EXCEPTION_CLASS_E1NF:
		return size;
	case ZYDIS_EXCEPTION_CLASS_SSE2:
	case ZYDIS_EXCEPTION_CLASS_SSE4:
		/* Legacy SSE wants whole vectors aligned, but for the moves that say otherwise. */
		if (size == 16 && decoded->mnemonic != ZYDIS_MNEMONIC_MOVUPS &&
		    decoded->mnemonic != ZYDIS_MNEMONIC_MOVUPD &&
		    decoded->mnemonic != ZYDIS_MNEMONIC_MOVDQU &&
		    decoded->mnemonic != ZYDIS_MNEMONIC_LDDQU)
			return size;
		return 1;
	default:
		return decoded->mnemonic == ZYDIS_MNEMONIC_CMPXCHG16B ? size : 1;
	}
}

/* An operand's displacement; for one that is relative to the pc, the address that it comes to. */
static int64_t displacement_of(const struct instruction *instruction,
			       const ZydisDecodedOperand *operand)
{
	uint64_t next = instruction->address + instruction->size;

	return (int64_t)((uint64_t)operand->mem.disp.value +
			 (operand->mem.base == ZYDIS_REGISTER_RIP ? next : 0));
}

static void add_access(struct instruction *instruction, const ZydisDecodedInstruction *decoded,
		       const ZydisDecodedOperand *operand)
{
	struct memory_access *access = &instruction->accesses[instruction->access_count];

	if (operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN || decoded->mnemonic == ZYDIS_MNEMONIC_NOP)
		return;
	if (operand->mem.type != ZYDIS_MEMOP_TYPE_MEM || decoded->address_width != 64 ||
	    operand->mem.segment == ZYDIS_REGISTER_GS ||
	    instruction->access_count == ARRAY_SIZE(instruction->accesses)) {
		instruction->unknown_access = true;
		return;
	}
	*access = (struct memory_access){
		.base = to_register(operand->mem.base),
		.index = to_register(operand->mem.index),
		.scale = operand->mem.scale,
		.displacement = displacement_of(instruction, operand),
		.thread_local = operand->mem.segment == ZYDIS_REGISTER_FS,
		.writes = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE,
		.size = operand->size / 8,
		.alignment = required_alignment(decoded, operand->size / 8),
	};
	access->implicit_stack = access->base == REGISTER_SP &&
				 operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN;
	if (access->implicit_stack && access->writes)
		access->displacement = -(int64_t)access->size;
	instruction->access_count++;
}

/* Recognises the moves by which a pointer travels. */
static void read_move(struct instruction *instruction, const ZydisDecodedInstruction *decoded,
		      const ZydisDecodedOperand *to, const ZydisDecodedOperand *from)
{
	bool is_move = decoded->mnemonic == ZYDIS_MNEMONIC_MOV;
	bool is_constant = from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
	enum instruction_kind kind = INSTRUCTION_COPY;
	enum reg source = REGISTER_NONE;

	if (decoded->operand_count_visible != 2 || to->type != ZYDIS_OPERAND_TYPE_REGISTER ||
	    to_register(to->reg.value) == REGISTER_NONE ||
	    (to->size != 64 && !(to->size == 32 && is_move && is_constant)))
		return;
	if (is_move && instruction->access_count == 1) {
		kind = INSTRUCTION_LOAD;
	} else if (is_move && is_constant) {
		instruction->addend =
			to->size == 32 ? (uint32_t)from->imm.value.u : from->imm.value.s;
	} else if (is_move && from->type == ZYDIS_OPERAND_TYPE_REGISTER) {
		source = to_register(from->reg.value);
		if (source == REGISTER_NONE)
			return;
	} else if (decoded->mnemonic == ZYDIS_MNEMONIC_LEA && !from->mem.index &&
		   decoded->address_width == 64) {
		source = to_register(from->mem.base);
		instruction->addend = displacement_of(instruction, from);
	} else if (is_constant && (decoded->mnemonic == ZYDIS_MNEMONIC_ADD ||
				   decoded->mnemonic == ZYDIS_MNEMONIC_SUB)) {
		source = to_register(to->reg.value);
		instruction->addend =
			from->imm.value.s * (decoded->mnemonic == ZYDIS_MNEMONIC_ADD ? 1 : -1);
	} else {
		return;
	}
	instruction->kind = kind;
	instruction->source = source;
	instruction->destination = to_register(to->reg.value);
}

static enum zero_test read_zero_test(ZydisMnemonic mnemonic)
{
	if (mnemonic == ZYDIS_MNEMONIC_JZ || mnemonic == ZYDIS_MNEMONIC_JBE ||
	    mnemonic == ZYDIS_MNEMONIC_JLE)
		return ZERO_BRANCHES;
	if (mnemonic == ZYDIS_MNEMONIC_JNZ || mnemonic == ZYDIS_MNEMONIC_JNBE ||
	    mnemonic == ZYDIS_MNEMONIC_JNLE)
		return ZERO_FALLS_THROUGH;
	return ZERO_UNKNOWN;
}

static enum instruction_kind classify(const ZydisDecodedInstruction *decoded)
{
	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_CALL:
		return INSTRUCTION_CALL;
	case ZYDIS_MNEMONIC_JMP:
		return INSTRUCTION_JUMP;
	case ZYDIS_MNEMONIC_RET:
		return INSTRUCTION_RETURN;
	case ZYDIS_MNEMONIC_DIV:
	case ZYDIS_MNEMONIC_IDIV:
		return INSTRUCTION_DIVIDE;
	case ZYDIS_MNEMONIC_UD0:
	case ZYDIS_MNEMONIC_UD1:
	case ZYDIS_MNEMONIC_UD2:
	case ZYDIS_MNEMONIC_INT1:
	case ZYDIS_MNEMONIC_INT3:
		return INSTRUCTION_TRAP;
	case ZYDIS_MNEMONIC_PUSH:
		return INSTRUCTION_PUSH;
	case ZYDIS_MNEMONIC_POP:
		return INSTRUCTION_POP;
	case ZYDIS_MNEMONIC_LEAVE:
		return INSTRUCTION_LEAVE;
	case ZYDIS_MNEMONIC_CLI:
	case ZYDIS_MNEMONIC_STI:
	case ZYDIS_MNEMONIC_INT:
		return INSTRUCTION_PRIVILEGED;
	default:
		break;
	}
	if ((decoded->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED) ||
	    decoded->meta.category == ZYDIS_CATEGORY_IO ||
	    decoded->meta.category == ZYDIS_CATEGORY_IOSTRINGOP)
		return INSTRUCTION_PRIVILEGED;
	return decoded->meta.category == ZYDIS_CATEGORY_COND_BR ? INSTRUCTION_BRANCH
								: INSTRUCTION_OTHER;
}

static bool decode(const uint8_t *code, size_t size, ZydisDecodedInstruction *decoded,
		   ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT])
{
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code, size, decoded, operands));
}

bool x86_format(const uint8_t *code, size_t size, uint64_t address,
		char text[INSTRUCTION_TEXT_SIZE])
{
	static const ZydisFormatterProperty unpadded[] = {
		ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
		ZYDIS_FORMATTER_PROP_DISP_PADDING,
		ZYDIS_FORMATTER_PROP_IMM_PADDING,
	};
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction decoded;
	ZydisFormatter formatter;

	if (!decode(code, size, &decoded, operands))
		return false;
	ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_ATT);
	ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
	array_for_each(property, unpadded)
		ZydisFormatterSetProperty(&formatter, *property, ZYDIS_PADDING_DISABLED);
	return ZYAN_SUCCESS(ZydisFormatterFormatInstruction(&formatter, &decoded, operands,
							    decoded.operand_count_visible, text,
							    INSTRUCTION_TEXT_SIZE, address, NULL));
}

bool x86_decode(const uint8_t *code, size_t size, uint64_t address, struct instruction *instruction)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction decoded;

	if (!decode(code, size, &decoded, operands))
		return false;
	*instruction = (struct instruction){
		.address = address,
		.size = decoded.length,
		.extension = ZydisISASetGetString(decoded.meta.isa_set),
		.source = REGISTER_NONE,
		.second = REGISTER_NONE,
		.halts = decoded.mnemonic == ZYDIS_MNEMONIC_HLT,
		.skippable_prefix = code[0] == LOCK_PREFIX,
	};
	for (const ZydisDecodedOperand *op = operands; op < operands + decoded.operand_count;
	     op++) {
		if (op->type == ZYDIS_OPERAND_TYPE_MEMORY)
			add_access(instruction, &decoded, op);
		else if (op->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && op->imm.is_relative)
			instruction->target = address + decoded.length + op->imm.value.u;
		else if (op->type == ZYDIS_OPERAND_TYPE_REGISTER &&
			 (op->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
			instruction->written |= REGISTER_BIT(to_register(op->reg.value));
	}
	if (decoded.operand_count_visible && operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER) {
		instruction->source = to_register(operands[0].reg.value);
		instruction->source_size = operands[0].size / 8;
	}
	instruction->kind = classify(&decoded);
	instruction->destination = instruction->source;
	instruction->zero_test = read_zero_test(decoded.mnemonic);
	read_move(instruction, &decoded, &operands[0], &operands[1]);
	return true;
}

bool x86_call_before(const uint8_t *code, size_t size, uint64_t return_address,
		     struct instruction *call)
{
	/* A direct call first, since it can be checked; then longer before its own tail. */
	static const size_t lengths[] = { 5, 8, 7, 6, 4, 3, 2 };

	array_for_each(length, lengths) {
		if (*length <= size &&
		    x86_decode(code + size - *length, *length, return_address - *length, call) &&
		    call->kind == INSTRUCTION_CALL && call->size == *length)
			return true;
	}
	return false;
}
