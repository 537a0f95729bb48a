package main

import (
	"bytes"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

const repository = "../.."

// page is what the tests check of a Markdown file.
type page struct {
	blocks         []block
	spans          []string // of code within a line
	links, anchors []string
}

// block is a fenced example.
type block struct {
	place, language, text string
}

var notInAnchors = regexp.MustCompile(`[^\pL\pN_ -]`)

// readPage takes a path from the repository's root.
func readPage(t *testing.T, name string) (p page) {
	source, err := os.ReadFile(filepath.Join(repository, name))
	require.NoError(t, err)
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	headings := map[string]int{}
	require.NoError(t, ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch n := node.(type) {
		case *ast.FencedCodeBlock:
			b := block{text: string(n.Lines().Value(source))}
			b.place = fmt.Sprintf("%s:%d", name, bytes.Count(source[:n.Lines().At(0).Start], []byte("\n")))
			if n.Info != nil {
				b.language = string(n.Info.Value(source))
			}
			p.blocks = append(p.blocks, b)
		case *ast.CodeSpan:
			p.spans = append(p.spans, plainText(n, source))
		case *ast.Link:
			p.links = append(p.links, string(n.Destination))
		case *ast.Image:
			p.links = append(p.links, string(n.Destination))
		case *ast.Heading:
			anchor := strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(plainText(n, source)), ""), " ", "-")
			if headings[anchor]++; headings[anchor] > 1 {
				anchor = fmt.Sprint(anchor, "-", headings[anchor]-1)
			}
			p.anchors = append(p.anchors, anchor)
		}
		return ast.WalkContinue, nil
	}))
	return p
}

func plainText(node ast.Node, source []byte) (all string) {
	if leaf, ok := node.(*ast.Text); ok {
		return string(leaf.Value(source))
	}
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		all += plainText(child, source)
	}
	return all
}

// readPages returns the whole manual, by path.
func readPages(t *testing.T) map[string]page {
	pages := map[string]page{}
	for _, pattern := range []string{"*.md", "docs/*.md"} {
		paths, err := filepath.Glob(filepath.Join(repository, pattern))
		require.NoError(t, err)
		require.NotEmpty(t, paths)
		for _, path := range paths {
			name := strings.TrimPrefix(path, repository+"/")
			pages[name] = readPage(t, name)
		}
	}
	return pages
}

func TestDocsLinksLeadSomewhere(t *testing.T) {
	pages := readPages(t)
	inReadme := map[string]bool{}
	for name, p := range pages {
		for _, link := range p.links {
			to, err := url.Parse(link)
			require.NoError(t, err, name)
			if to.IsAbs() {
				continue
			}
			target := name
			if to.Path != "" {
				target = filepath.Join(filepath.Dir(name), to.Path)
			}
			_, err = os.Stat(filepath.Join(repository, target))
			if assert.NoError(t, err, "%s links to %s", name, link) && to.Fragment != "" {
				assert.Contains(t, pages[target].anchors, to.Fragment, "%s links to %s", name, link)
			}
			inReadme[target] = inReadme[target] || name == "README.md"
		}
	}
	for name := range pages {
		assert.True(t, inReadme[name] || name == "README.md", "the README does not list %s", name)
	}
}
