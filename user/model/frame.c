#include "model/frame.h"

#include "base/text.h"

static const char *const language_names[LANGUAGES] = {
	[LANGUAGE_PYTHON] = "python", [LANGUAGE_RUBY] = "ruby",
	[LANGUAGE_PHP] = "php",	      [LANGUAGE_PERL] = "perl",
	[LANGUAGE_JAVA] = "java",     [LANGUAGE_JAVASCRIPT] = "javascript",
	[LANGUAGE_GO] = "go",
};

const char *language_name(enum language language)
{
	return language_names[language];
}

enum language language_parse(const char *name)
{
	for (enum language language = 0; language < LANGUAGES; language++)
		if (streq(name, language_names[language]))
			return language;
	return LANGUAGE_NATIVE;
}
