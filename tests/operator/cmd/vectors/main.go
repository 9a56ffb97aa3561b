// Command vectors prints what apimachinery and Go make of quantities and durations, one tab-separated case a line.
package main

import (
	"fmt"
	"math/big"
	"math/rand"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
)

var random = rand.New(rand.NewSource(1))

func pick(choices ...string) string { return choices[random.Intn(len(choices))] }

func digits(most int) string {
	var text strings.Builder
	for n := random.Intn(most + 1); n > 0; n-- {
		text.WriteString(pick("0", "0", "0", "1", "2", "4", "5", "7", "9"))
	}
	return text.String()
}

func number() string {
	most := []int{2, 4, 12, 24}[random.Intn(4)]
	return digits(most) + pick("", "", "."+digits(most))
}

// quantity prints the value in units of 1n, or "error", and what Go writes for it.
func quantity(text string) {
	parsed, err := resource.ParseQuantity(text)
	if err != nil {
		fmt.Printf("quantity\t%s\terror\n", text)
		return
	}
	written, _ := parsed.MarshalJSON()
	fmt.Printf("spelling\t%s\t%s\n", text, strings.Trim(string(written), `"`))
	exact, _ := new(big.Rat).SetString(parsed.AsDec().String())
	fmt.Printf("quantity\t%s\t%s\n", text, exact.Mul(exact, big.NewRat(1e9, 1)).RatString())
}

func duration(text string) {
	result := "error"
	if parsed, err := time.ParseDuration(text); err == nil {
		result = parsed.String()
	}
	fmt.Printf("duration\t%s\t%s\n", text, result)
}

func main() {
	for _, text := range []string{"", "0", "-0", "4000m", "8192Mi", "0.1n", "-0.1n", "1e-10", "1E", "1E3", "1e", "1K",
		"1ki", " 1", "1 ", "1e1.5", "8Ei", "7.999Ei", "9223372036854775807", "9223372036854775808", "0.0000000001Ki"} {
		quantity(text)
	}
	for _, text := range []string{"", "0", "+0", "-0", "1", "90s", "1d", ".s", "1.s", "1µs", "1μs", "1h1h", "-1.5h",
		"9223372036854775807ns", "9223372036854775808ns", "-9223372036854775808ns", "0.3333333333333333333h"} {
		duration(text)
	}
	for i := 0; i < 20000; i++ {
		quantity(pick("", "", "", "+", "-") + number() + pick("", "", "n", "u", "m", "k", "M", "G", "T", "P", "E", "Ki",
			"Mi", "Gi", "Ti", "Pi", "Ei", "e3", "e-3", "E+6", "e-12", "e18", "e0", "i", "mi", "x"))
		text := pick("", "", "", "+", "-")
		for n := random.Intn(3); n >= 0; n-- {
			text += number() + pick("ns", "us", "µs", "ms", "s", "s", "m", "m", "h", "h", "d", "")
		}
		duration(text)
	}
}
