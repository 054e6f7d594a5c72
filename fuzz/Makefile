# Builds the harnesses; fuzz/run calls this from the repository's root.
OUT = build/fuzz
KERNELS = ortcy/kernels
CXX = clang++
CHECKS = -fsanitize=address,undefined -fno-sanitize-recover=all
FLAGS = -std=c++17 -O1 -gline-tables-only -ffp-contract=off -Iinclude -I$(KERNELS) $(CHECKS)

FAMILIES = $(addprefix $(KERNELS)/, common direct rows sparse text trees trees/engine)
SOURCES = $(wildcard $(KERNELS)/*.cpp $(addsuffix /*.cpp, $(FAMILIES)))
OBJECTS = $(SOURCES:%.cpp=$(OUT)/%.o)
HARNESS = $(patsubst %.cpp, $(OUT)/%.o, $(wildcard fuzz/*.cpp))

$(OUT)/fuzzer: $(OBJECTS) $(HARNESS)
	$(CXX) $(CHECKS) -fsanitize=fuzzer $^ -o $@

# Only the kernels report their coverage.
$(OBJECTS): FLAGS += -fsanitize=fuzzer-no-link
objects: $(OBJECTS)

$(OUT)/%.o: %.cpp
	@mkdir -p $(@D)
	$(CXX) $(FLAGS) -MMD -MP -c $< -o $@

-include $(OBJECTS:.o=.d) $(HARNESS:.o=.d)
