package http

import (
	"bufio"
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/ferrymq/ferry/fsm"
)

// This file filters, sorts and pages every list, and writes it one object at a time.

const defaultPageSize, maxPageSize = 100, 500

// A listQuery is what a request asks of a list.
type listQuery struct {
	fsm.Search
	page    int // Zero for a plain array.
	sort    string
	reverse bool
}

// listQuery heeds name only with page, as RabbitMQ does.
func (c *call) listQuery() (q listQuery, err error) {
	given := c.r.URL.Query()
	q.AllVHosts, q.sort, q.reverse = c.caller.VHost == "", given.Get("sort"), given.Get("sort_reverse") == "true"
	if !given.Has("page") {
		return q, nil
	}
	page, pageErr := strconv.ParseInt(given.Get("page"), 10, 32)
	size, sizeErr := strconv.Atoi(cmp.Or(given.Get("page_size"), strconv.Itoa(defaultPageSize)))
	if pageErr != nil || sizeErr != nil || page < 1 || size < 1 || size > maxPageSize {
		return q, &failure{http.StatusBadRequest, "invalid_pagination_parameters", fmt.Sprintf("give a page from 1, and a page_size from 1 to %d", maxPageSize)}
	}
	q.page, q.Offset, q.Limit = int(page), (int(page)-1)*size, size
	if q.Text = given.Get("name"); q.Text != "" && given.Get("use_regex") == "true" {
		q.Text, q.Pattern = "", "(?i)"+q.Text
	}
	return q, nil
}

// A source visits the objects on a search's page, and counts as a Listing does.
type source[T any] func(search fsm.Search, visit func(T) error) (matched, total int, err error)

// sendEach answers with a list. Its source filters it, and pages it too unless another order is asked for.
func sendEach[T any](c *call, each source[T]) error {
	q, err := c.listQuery()
	if err != nil {
		return err
	}
	if q.sort == "" && !q.reverse {
		return sendInOrder(c, q, each)
	}
	list, sorter, whole := c.beginList(q), newSorter(q, c.columns()), q.Search
	whole.Offset, whole.Limit = 0, 0
	matched, total, err := each(whole, func(object T) error { return sorter.add(object) })
	if err != nil {
		return err
	}
	for _, row := range pageOf(sorter.inOrder(), q.Search) {
		if err := list.write(row.data); err != nil {
			return err
		}
	}
	return list.end(matched, total)
}

// sendInOrder holds one object at a time.
func sendInOrder[T any](c *call, q listQuery, each source[T]) error {
	list := c.beginList(q)
	matched, total, err := each(q.Search, func(object T) error { return list.add(object) })
	if err != nil {
		return err
	}
	return list.end(matched, total)
}

// sendFound is sendEach for a source that gives a whole page at once.
func sendFound[T, Object any](c *call, find func(fsm.Search) (fsm.Listing[T], error), describe func(T) Object) error {
	return sendEach(c, func(search fsm.Search, visit func(Object) error) (matched, total int, err error) {
		found, err := find(search)
		for i := 0; i < len(found.Items) && err == nil; i++ {
			err = visit(describe(found.Items[i]))
		}
		return found.Matched, found.Total, err
	})
}

// sendAll answers with a list that is at hand.
func sendAll[T any](c *call, all []T, nameOf func(T) string) error {
	return sendFound(c, func(search fsm.Search) (fsm.Listing[T], error) {
		filter, err := search.Filter()
		if err != nil {
			return fsm.Listing[T]{}, err
		}
		total := len(all)
		matched := slices.DeleteFunc(all, func(item T) bool { return !filter(nameOf(item)) })
		return fsm.Listing[T]{Items: pageOf(matched, search), Matched: len(matched), Total: total}, nil
	}, func(item T) T { return item })
}

func pageOf[T any](all []T, search fsm.Search) []T {
	all = all[min(search.Offset, len(all)):]
	return all[:min(cmp.Or(search.Limit, len(all)), len(all))]
}

// A listWriter writes an array, or a page with its counts. Until it has filled its buffer, an error can take its place.
type listWriter struct {
	listQuery
	out     *bufio.Writer
	columns columns
	count   int
}

func (c *call) beginList(q listQuery) *listWriter {
	c.w.Header().Set("Content-Type", "application/json")
	l := &listWriter{listQuery: q, out: bufio.NewWriter(c), columns: c.columns()}
	if q.page > 0 {
		fmt.Fprint(l.out, `{"items":`)
	}
	fmt.Fprint(l.out, "[")
	return l
}

func (l *listWriter) add(object any) error {
	data, err := l.columns.encode(object)
	if err != nil {
		return err
	}
	return l.write(data)
}

func (l *listWriter) write(data []byte) error {
	if l.count++; l.count > 1 {
		fmt.Fprint(l.out, ",")
	}
	_, err := l.out.Write(data)
	return err
}

func (l *listWriter) end(matched, total int) error {
	if fmt.Fprint(l.out, "]"); l.page > 0 {
		pages := (matched + l.Limit - 1) / l.Limit
		if l.page > max(pages, 1) {
			return &failure{http.StatusBadRequest, "page_out_of_range", fmt.Sprintf("page %d is past the end; give one up to %d", l.page, max(pages, 1))}
		}
		fmt.Fprintf(l.out, `,"item_count":%d,"filtered_count":%d,"total_count":%d,"page":%d,"page_size":%d,"page_count":%d}`,
			l.count, matched, total, l.page, l.Limit, pages)
	}
	fmt.Fprintln(l.out)
	return l.out.Flush()
}
