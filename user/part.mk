# The assembler includes the page, so the compiler's list of dependencies lacks it.
$(BUILD)/user/profile/html.o: user/profile/flame.html
