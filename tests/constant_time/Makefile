# Builds the constant-time check for the host. From the top of the project:
#   make -f tests/constant_time/Makefile CC=clang LEVEL=-Os OUT=build/constant_time/clang-Os
CASES := $(sort $(wildcard tests/constant_time/secrets_*.c))
LIBRARY := $(filter-out %/declassify.c,$(shell find src/core src/codec src/crypto -name '*.[cS]'))
OBJECTS := $(patsubst %,$(OUT)/%.o,$(CASES) $(LIBRARY))
GROUPS := $(patsubst tests/constant_time/secrets_%.c,GROUP(%),$(CASES))
# Valgrind 3.19 cannot read the DWARF 5 that Clang writes.
FLAGS := -std=c11 $(LEVEL) -gdwarf-4 -g1 -Iinclude -Isrc -Ibench

$(OUT)/harness: tests/constant_time/harness.c $(OBJECTS)
	$(CC) $(FLAGS) '-DGROUPS=$(GROUPS)' $^ $(LDFLAGS) -o $@

$(OUT)/%.o: %
	@mkdir -p $(@D)
	$(CC) $(FLAGS) -MMD -MP -c $< -o $@

.SUFFIXES:
-include $(OBJECTS:.o=.d)
