package sandbox

import (
	"context"
	"fmt"
	"slices"

	"github.com/mvd/mvd/internal/lake/write"
	"github.com/mvd/mvd/internal/vector"
)

type optimize struct {
	name  tableName
	where fragment
}

func (st *optimize) run(ctx context.Context, s *session) (string, error) {
	t, err := s.loadToChange(ctx, st.name)
	if err != nil {
		return "", err
	}
	files, err := st.candidates(ctx, s, t)
	if err != nil {
		return "", err
	}
	change := t.Begin(write.Options{})
	return fmt.Sprintf("Rewrote %s of %s.", counted(change.Compact(files), "data file"), st.name), change.Commit(ctx)
}

// candidates returns the files that have a row for which the condition holds.
func (st *optimize) candidates(ctx context.Context, s *session, t *write.Table) ([]*write.File, error) {
	if st.where == nil {
		return t.Files(ctx)
	}
	filter := modify{target: target{st.name, st.name.table}, where: st.where}
	files, q, err := filter.matches(ctx, s, t)
	if err != nil {
		return nil, err
	}
	matched := map[*write.File]bool{}
	err = s.each(ctx, q, func(b *vector.Batch) error {
		for _, i := range b.Cols[0].Ints {
			matched[files[i]] = true
		}
		return nil
	})
	return slices.DeleteFunc(files, func(f *write.File) bool { return !matched[f] }), err
}

type rewriteManifests struct{ name tableName }

func (st *rewriteManifests) run(ctx context.Context, s *session) (string, error) {
	t, err := s.loadToChange(ctx, st.name)
	if err != nil {
		return "", err
	}
	n, err := t.RewriteManifests(ctx)
	return fmt.Sprintf("Rewrote %s of %s.", counted(n, "manifest"), st.name), err
}

type vacuum struct{ name tableName }

func (st *vacuum) run(ctx context.Context, s *session) (string, error) {
	t, err := s.loadToChange(ctx, st.name)
	if err != nil {
		return "", err
	}
	expired, err := t.Expire(ctx)
	return fmt.Sprintf("Expired %s of %s.", counted(expired, "snapshot"), st.name), err
}
