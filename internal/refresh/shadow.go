package refresh

import (
	"context"

	"github.com/mvd/mvd/internal/exec"
	"github.com/mvd/mvd/internal/shadow"
	"github.com/mvd/mvd/internal/store"
)

// Shadow returns the stored groups of one of at's views as a relation, or nil if it
// keeps none that a SELECT describes. It reads neither the catalogs nor the groups.
func (m *Manager) Shadow(ctx context.Context, v *store.View, at *store.Snapshot) *shadow.View {
	if v.Fingerprint == "" {
		return nil
	}
	p, err := m.worldAt(ctx, at).planOf(ctx, v.Definition)
	if err != nil || p.Root == nil {
		return nil
	}
	p.shadowOnce.Do(func() {
		if s := p.Shadow(); s != nil {
			if state, layout, err := exec.StoredGroups(s.Groups, p.fingerprints); err == nil {
				p.shadow = shadow.Define(s, p.fingerprint, state, layout)
			}
		}
	})
	if p.shadow == nil {
		return nil
	}
	return p.shadow.At(v)
}
