#include "usdt/catalogue.h"

#include "base/error.h"
#include "base/text.h"

#define RUBY_PLACE "file:str line"
#define JAVA_CLASS "class:strn class_length"
#define JAVA_METHOD JAVA_CLASS " method:strn method_length signature:strn signature_length"
#define JAVA_MONITOR "thread monitor:hex " JAVA_CLASS
#define PG_BLOCK "fork block tablespace database relation"

/* strn is a string whose length is the next argument. The first entry that matches is used. */
static const struct catalogue_entry entries[] = {
	{ "ruby", "raise", "class:str " RUBY_PLACE, true },
	{ "ruby", "require-entry load-entry", "feature:str " RUBY_PLACE, true },
	{ "ruby", "require-* load-* find-require-*", "feature:str " RUBY_PLACE },
	{ "ruby", "method-cache-clear", "class:str " RUBY_PLACE },
	{ "ruby", "method-*", "class:str method:str " RUBY_PLACE },
	{ "ruby", "cmethod-*", "class:str method:str " RUBY_PLACE,
	  .hazard = "Ruby 3.1 can crash while it looks up the class name for it" },
	{ "ruby", "object-create object-free", "class:str " RUBY_PLACE },
	{ "ruby", "symbol-create", "symbol:str " RUBY_PLACE },
	{ "ruby", "array-create hash-create string-create", "length " RUBY_PLACE },
	{ "ruby", "parse-*", RUBY_PLACE },
	{ "ruby", "gc-mark-*", "", true },

	/* Unless line's semaphore is up, Python 3.11 makes most calls by a path with no probes. */
	{ "python", "function-*", "file:str function:str line", false, "line" },
	{ "python", "line", "file:str function:str line" },
	{ "python", "gc-start", "generation", true },
	{ "python", "gc-done", "collected", true },
	{ "python", "import-find-load-*", "module:str found", true },
	{ "python", "audit", "event:str arguments:hex", true },

	{ "php", "request-*", "file:str uri:str method:str", true },
	{ "php", "compile-file-*", "path:str file:str", true },
	{ "php", "function-*", "function:str file:str line class:str scope:str" },
	{ "php", "execute-*", "file:str line" },
	{ "php", "error", "message:str file:str line", true },
	{ "php", "exception-*", "class:str", true },

	{ "hotspot", "class-loaded class-unloaded", JAVA_CLASS " loader:hex shared" },
	{ "hotspot", "class-initialization-*", JAVA_CLASS " loader:hex thread_type wait" },
	{ "hotspot", "method-compile-*", "compiler:strn compiler_length " JAVA_METHOD " success" },
	{ "hotspot", "compiled-method-*", JAVA_METHOD " code:hex code_size" },
	{ "hotspot", "method-entry method-return", "thread " JAVA_METHOD },
	{ "hotspot", "object-alloc", "thread " JAVA_CLASS " size" },
	{ "hotspot", "monitor-*", JAVA_MONITOR " timeout" },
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

	{ "postgresql", "query-start query-done", "query:str", true },
	{ "postgresql", "query-parse-* query-rewrite-*", "query:str" },
	{ "postgresql", "statement-status", "status:str" },
	{ "postgresql", "transaction-abort", "transaction", true },
	{ "postgresql", "transaction-*", "transaction" },
	{ "postgresql", "deadlock-found", "", true },
	{ "postgresql", "lwlock-*", "tranche:str mode" },
	{ "postgresql", "lock-wait-*", "field1 field2 field3 field4 tag_type mode" },
	{ "postgresql", "buffer-read-*", PG_BLOCK " backend extend found" },
	{ "postgresql", "buffer-flush-* buffer-write-dirty-*", PG_BLOCK },
	{ "postgresql", "buffer-sync-start", "buffers dirty" },
	{ "postgresql", "buffer-sync-done", "buffers written expected" },
	{ "postgresql", "buffer-sync-written", "buffer" },
	{ "postgresql", "smgr-md-*", PG_BLOCK " backend bytes wanted" },
	{ "postgresql", "checkpoint-start buffer-checkpoint-start", "flags:hex" },
	{ "postgresql", "checkpoint-done", "written buffers wal_added wal_removed wal_recycled" },
	{ "postgresql", "wal-insert", "resource_manager info:hex" },
	{ "postgresql", "sort-start", "type unique keys work_kb random_access parallel" },
	{ "postgresql", "sort-done", "external space" },

	{ "libstdcxx", "throw rethrow catch", "exception:hex type_info:hex", true },
};

const struct catalogue_entry *catalogue_find(const char *provider, const char *name)
{
	array_for_each(entry, entries)
		if (streq(entry->provider, provider) && matches_any(name, entry->names))
			return entry;
	return NULL;
}

bool catalogue_has_provider(const char *provider)
{
	array_for_each(entry, entries)
		if (streq(entry->provider, provider))
			return true;
	return false;
}

void catalogue_warn(const char *provider, const char *name)
{
	const struct catalogue_entry *entry = catalogue_find(provider, name);
	static bool warned;

	if (entry && entry->hazard && !__atomic_exchange_n(&warned, true, __ATOMIC_RELAXED))
		notice("arming %s:%s is not safe: %s", provider, name, entry->hazard);
}
