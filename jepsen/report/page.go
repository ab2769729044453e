package report

import (
	_ "embed" // For the template.
	"fmt"
	"html/template"
	"io"
	"time"

	"github.com/dustin/go-humanize"
)

//go:embed page.html
var pageSource string

var page = template.Must(template.New("page").Funcs(template.FuncMap{
	"count":   func(n int) string { return humanize.Comma(int64(n)) },
	"seconds": func(d time.Duration) string { return fmt.Sprintf("%.2f s", d.Seconds()) },
}).Parse(pageSource))

// WriteHTML writes a page that needs no other file.
func (r *Result) WriteHTML(w io.Writer) error {
	return page.Execute(w, struct {
		*Result
		Plot plot
	}{r, r.plot()})
}
