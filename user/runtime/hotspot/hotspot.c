#include "runtime/runtime.h"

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

const struct runtime hotspot_runtime = {
	.probes = probes,
	.launcher = "libjli.so",
	.launched = "server/libjvm.so",
};
