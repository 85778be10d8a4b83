#include "runtime/hotspot/hotspot.h"

#include <stdio.h>

#define OLDEST 11
#define NEWEST 25

#define CLASS "class:strn class_length"
#define METHOD CLASS " method:strn method_length signature:strn signature_length"
#define MONITOR "thread monitor:hex " CLASS

static const struct known_probe probes[] = {
	{ "hotspot", "class-loaded class-unloaded", CLASS " loader:hex shared" },
	{ "hotspot", "class-initialization-*", CLASS " loader:hex thread_type wait" },
	{ "hotspot", "method-compile-*", "compiler:strn compiler_length " METHOD " success" },
	{ "hotspot", "compiled-method-*", METHOD " code:hex code_size" },
	{ "hotspot", "method-entry method-return", "thread " METHOD },
	{ "hotspot", "object-alloc", "thread " CLASS " size" },
	{ "hotspot", "monitor-*", MONITOR " timeout" },
	{ "hotspot", "thread-start thread-stop", "name:strn name_length thread tid daemon", true },
	{ "hotspot", "thread-sleep-begin", "milliseconds" },
	{ "hotspot", "thread-sleep-end", "interrupted" },
	{ "hotspot", "thread-park-* thread-unpark", "parker:hex absolute time" },
	{ "hotspot", "mem-pool-gc-*",
	  "manager:strn manager_length pool:strn pool_length initial used committed max" },
	{ "hotspot", "vmops-*", "operation:strn operation_length mode" },
	{ "hotspot", "gc-begin gc-end", "full", true },
	{ "hotspot", "vm-*", "", true },
	{ "hotspot_jni", "FatalError-entry", "env:hex message:str", true },
	{ "hotspot_jni", "ThrowNew-entry", "env:hex class:hex message:str", true },
	{ "hotspot_jni", "FindClass-entry DefineClass-entry", "env:hex name:str" },
	{ "hotspot_jni", "NewStringUTF-entry", "env:hex text:str" },
	{ "hotspot_jni", "GetStringUTFChars-return", "text:str" },
	{ "hotspot_jni", "Get*MethodID-entry Get*FieldID-entry",
	  "env:hex class:hex name:str signature:str" },
	{ "hotspot_jni", "*-entry", "env:hex" },
	{ "hs_private", "safepoint-*", "" },
	{},
};

/* Until an update of 11, the variable was set only as the JVM started. */
static uint32_t read_version(const struct hotspot *hotspot, const struct exports *file)
{
	uint64_t address = hotspot->globals[GLOBAL_VERSION];
	uint32_t version;

	if (address && exports_read(file, address, &version, sizeof(version)) && version)
		return version;
	return exports_find(file, "JVM_GetNestHost") ? OLDEST : 0;
}

static struct interpreter *recognise(const struct exports *file)
{
	const size_t room = sizeof(((struct interpreter *)NULL)->problem);
	struct hotspot *hotspot;
	char *problem;
	bool whole;

	if (!exports_find(file, "gHotSpotVMStructs"))
		return NULL;
	hotspot = must_calloc(1, sizeof(*hotspot));
	problem = hotspot->interpreter.problem;
	whole = hotspot_read_tables(hotspot, file);
	hotspot->version = read_version(hotspot, file);
	if (hotspot->version < OLDEST)
		snprintf(problem, room, "is a Java older than %d", OLDEST);
	else if (hotspot->version > NEWEST)
		snprintf(problem, room, "is Java %u, which this faulttrace does not know",
			 hotspot->version);
	else if (!whole)
		snprintf(problem, room, "is an unusual build of Java %u", hotspot->version);
	return &hotspot->interpreter;
}

extern const struct fatal_reader hotspot_exceptions;

const struct runtime hotspot_runtime = {
	.name = "Java",
	.language = LANGUAGE_JAVA,
	.recognise = recognise,
	.write_plan = hotspot_write_plan,
	.read_frames = hotspot_read_frames,
	.step = hotspot_step,
	.glue = "libjvm.so libjli.so",
	.library_names = "java.* javax.* jdk.* sun.* com.sun.*",
	.probes = probes,
	.launcher = "libjli.so",
	.launched = "server/libjvm.so",
	.fatal = &hotspot_exceptions,
};
