# The benchmarks' floor, which attaches as faulttrace does.

$(BUILD)/floor: tools/benchmarks/floor.c $(BUILD)/libfaulttrace.a
	$(COMPILE) $(LDFLAGS) -o $@ $(filter %.c %.a,$^) $(LIBS)
