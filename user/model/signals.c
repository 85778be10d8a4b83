#include "model/signals.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "base/base.h"

struct signal_name signal_name(int signal)
{
	const char *known = signal == SIGIO ? "IO" : sigabbrev_np(signal);
	struct signal_name name;

	if (known)
		snprintf(name.text, sizeof(name.text), "SIG%s", known);
	else if (signal == SIGRTMIN)
		snprintf(name.text, sizeof(name.text), "SIGRTMIN");
	else if (signal > SIGRTMIN && signal <= SIGRTMAX)
		snprintf(name.text, sizeof(name.text), "SIGRTMIN+%d", (signal - SIGRTMIN) & 0xff);
	else
		snprintf(name.text, sizeof(name.text), "SIG%d", signal);
	return name;
}

int signal_parse(const char *name)
{
	for (int signal = 1; name && signal < NSIG; signal++)
		if (!strcmp(name, signal_name(signal).text))
			return signal;
	return 0;
}

const char *signal_code_name(int signal, int code)
{
#define CODE(signal, code)          \
	{                           \
		signal, code, #code \
	}
	static const struct {
		int signal, code;
		const char *name;
	} codes[] = {
		CODE(0, SI_USER),
		CODE(0, SI_KERNEL),
		CODE(0, SI_QUEUE),
		CODE(0, SI_TIMER),
		CODE(0, SI_TKILL),
		CODE(SIGSEGV, SEGV_MAPERR),
		CODE(SIGSEGV, SEGV_ACCERR),
		CODE(SIGSEGV, SEGV_PKUERR),
		CODE(SIGSEGV, SEGV_MTEAERR),
		CODE(SIGSEGV, SEGV_MTESERR),
		CODE(SIGBUS, BUS_ADRALN),
		CODE(SIGBUS, BUS_ADRERR),
		CODE(SIGBUS, BUS_OBJERR),
		CODE(SIGBUS, BUS_MCEERR_AR),
		CODE(SIGBUS, BUS_MCEERR_AO),
		CODE(SIGFPE, FPE_INTDIV),
		CODE(SIGFPE, FPE_INTOVF),
		CODE(SIGFPE, FPE_FLTDIV),
		CODE(SIGFPE, FPE_FLTOVF),
		CODE(SIGFPE, FPE_FLTUND),
		CODE(SIGFPE, FPE_FLTRES),
		CODE(SIGFPE, FPE_FLTINV),
		CODE(SIGILL, ILL_ILLOPC),
		CODE(SIGILL, ILL_ILLOPN),
		CODE(SIGTRAP, TRAP_BRKPT),
		CODE(SIGTRAP, TRAP_TRACE),
		CODE(SIGSYS, SYS_SECCOMP),
	};
#undef CODE

	array_for_each(entry, codes)
		if (entry->code == code && (!entry->signal || entry->signal == signal))
			return entry->name;
	return NULL;
}
