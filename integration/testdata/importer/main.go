// This program is built as a module of its own, which cannot import mvd's internal
// packages. Its argument is a state directory that `mvd demo --dir` has left.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/mvd/mvd"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func count(rows *mvd.Rows) (n int) {
	for rows.Next() {
		n++
	}
	check(errors.Join(rows.Err(), rows.Close()))
	return n
}

func main() {
	ctx := context.Background()
	options := []mvd.Option{
		mvd.WithThreads(2), mvd.WithMemoryLimit(1 << 30), mvd.WithNotices(func(string) {}), mvd.WithProgress(func(_, _ int64) {}),
	}
	db := must(mvd.Open(os.Args[1], options...))
	check(db.Exec(ctx, "CREATE MATERIALIZED VIEW dice AS SELECT RANDOM()"))
	fmt.Println("views:", must(db.Views(ctx)))

	outcome := must(db.Refresh(ctx, mvd.RefreshOptions{Views: []string{"sales_summary"}}))[0]
	fmt.Println("refresh:", outcome.View, outcome.Type)
	fmt.Println("differences:", count(must(db.Verify(ctx, "sales_summary"))))
	_, err := db.Verify(ctx, "dice")
	fmt.Println("volatile:", errors.Is(err, mvd.ErrVolatile))

	rows := must(db.Query(ctx, "SELECT SUM(revenue) AS total FROM sales_summary WHERE region = $1", "south"))
	var total string
	rows.Next()
	check(errors.Join(rows.Scan(&total), rows.Close()))
	fmt.Println(rows.Tag(), rows.Columns(), total)

	fmt.Println("changes:", count(must(db.Changes(ctx, "lake.sales", mvd.SnapshotRange{}))))
	fmt.Println("files:", count(must(db.ChangedFiles(ctx, "lake.sales", mvd.SnapshotRange{}))) > 0)
	for _, err := range db.Script(ctx, "SELECT 1; SELECT * FROM dic") {
		if e, ok := errors.AsType[*mvd.Error](err); ok {
			fmt.Println("error:", e.SQLState, e.Position, e.Hint)
		}
	}
	check(db.Close())
	fmt.Println("closed:", errors.Is(db.Exec(ctx, "SELECT 1"), mvd.ErrClosed))
}
