package check

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render/merge"
)

func init() { onNode(checkHugePages) }

// pageArgument is one kernel argument about huge pages. Those of a pool's MachineConfigs are joined, not replaced.
type pageArgument struct {
	name, value string
	input       *merge.Input
	index       int
}

var (
	pageArgumentNames = []string{"hugepages", "hugepagesz", "default_hugepagesz"}
	// pageSizes are those of all architectures, in KiB.
	pageSizes = []int{64, 1 << 10, 2 << 10, 16 << 10, 32 << 10, 512 << 10, 1 << 20, 2 << 20, 16 << 20}
	// The kernel reads a number and one letter, and drops the rest: 1Gi is 1G.
	pageSize = regexp.MustCompile(`^(?i)(\d{1,12})([kmg]?)`)
)

// usualPageSize is the default on x86_64, and on arm64 with its usual kernel.
const usualPageSize = 2 << 10

func (a pageArgument) kibibytes() int {
	match := pageSize.FindStringSubmatch(a.value)
	if match == nil {
		return 0
	}
	number, _ := strconv.Atoi(match[1])
	return number * map[string]int{"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30}[strings.ToLower(match[2])] >> 10
}

func (n *node) pageArguments() []pageArgument {
	var arguments []pageArgument
	for _, input := range n.inputs {
		for i, item := range input.Config.Spec.KernelArguments {
			if !strings.Contains(item, "huge") {
				continue
			}
			for word := range strings.FieldsSeq(item) {
				name, value, _ := strings.Cut(word, "=")
				argument := pageArgument{name, value, input, i}
				switch meant := decl.ClosestWord(name, pageArgumentNames); {
				case variable.MatchString(item):
				case name == meant:
					arguments = append(arguments, argument)
				case meant != "" && value != "" && strings.ReplaceAll(name, "-", "_") != meant:
					if strings.HasSuffix(name, "size") {
						meant = strings.TrimSuffix(name, "size") + "sz"
					}
					n.reportPages(argument, "the kernel does not know the argument "+name, "did you mean "+meant+"?")
				}
			}
		}
	}
	return arguments
}

// reportPages blames the first of the arguments that is declared.
func (n *node) reportPages(argument pageArgument, message, fix string, others ...pageArgument) {
	for _, a := range append([]pageArgument{argument}, others...) {
		if o := n.declaration(a.input); o != nil {
			n.report(decl.CodeHugePages, o, specField.with("kernelArguments", a.index), message, fix)
			return
		}
	}
}

// checkHugePages reads the arguments as the kernel does: a count belongs to the size before it.
func checkHugePages(n *node) {
	arguments := n.pageArguments()
	defaultSize := usualPageSize
	if at := slices.IndexFunc(arguments, func(a pageArgument) bool { return a.name == "default_hugepagesz" }); at >= 0 {
		defaultSize = arguments[at].kibibytes()
	}
	counts := map[int]pageArgument{} // by size
	size := defaultSize
	for i, a := range arguments {
		hasCount := i+1 < len(arguments) && arguments[i+1].name == "hugepages"
		switch first, counted := counts[size]; {
		case a.name != "hugepages" && !slices.Contains(pageSizes, a.kibibytes()):
			n.reportPages(a, a.name+" is not a size that huge pages have, so the kernel ignores it and its count", "use 2M or 1G")
			return
		case a.name != "hugepages":
			size = a.kibibytes()
			countCameFirst := i == 1 && arguments[0].name == "hugepages"
			if a.name == "hugepagesz" && countCameFirst && !hasCount && size != defaultSize {
				n.reportPages(arguments[0], "hugepages stands before hugepagesz, so the kernel reserves pages of the default size, and none of the size after it",
					"put hugepagesz first, and its count after it", a)
			}
		case !counted:
			counts[size] = a
		case first.value != a.value:
			n.reportPages(a, "pages of one hugepagesz get a count in "+first.input.Config.Name+" and again in "+a.input.Config.Name+": kernel arguments are joined, and the kernel keeps the first",
				"give each size and its count once for a pool; keep the first out of pools that need another", first)
		}
	}
}
