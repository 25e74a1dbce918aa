package doctest

import (
	"fmt"
	"go/scanner"
	"go/token"
	"strings"

	"github.com/yuin/goldmark/ast"
)

// sample is the code in a go block.
type sample struct {
	path string
	line int // of its first line of code
	code string
}

func (p page) samples() (samples []sample) {
	for _, block := range all[*ast.FencedCodeBlock](p.tree) {
		if strings.EqualFold(string(block.Language(p.source)), "go") {
			samples = append(samples, sample{p.path, p.line(block.Info.Segment.Start) + 1, string(block.Lines().Value(p.source))})
		}
	}
	return samples
}

// piece is one declaration, field or statement.
type piece struct {
	start, end int
	tokens     []token.Token
}

// pieces cuts code at each line end that closes something outside all brackets.
// Syntax errors are left to the parser.
func pieces(code string) (list []piece) {
	var s scanner.Scanner
	file := token.NewFileSet().AddFile("", -1, len(code))
	s.Init(file, []byte(code), nil, 0)
	var next piece
	for depth := 0; ; {
		pos, tok, literal := s.Scan()
		if next.tokens == nil {
			next.start = file.Offset(pos)
		}
		next.end, next.tokens = file.Offset(pos), append(next.tokens, tok)
		switch tok {
		case token.LPAREN, token.LBRACE, token.LBRACK:
			depth++
		case token.RPAREN, token.RBRACE, token.RBRACK:
			depth--
		case token.SEMICOLON:
			if depth == 0 && literal == "\n" {
				list, next = append(list, next), piece{}
			}
		case token.EOF:
			if len(next.tokens) > 1 {
				list = append(list, next)
			}
			return list
		}
	}
}

// file makes a Go file of the sample. Its last declaration is the function that
// holds the statements. Line directives point each piece back at the page.
func (s sample) file() string {
	var declarations, fields, statements strings.Builder
	for _, p := range pieces(s.code) {
		to := &statements
		switch first := p.tokens[0]; {
		case first == token.PACKAGE:
			continue
		case first == token.IMPORT, first == token.TYPE, first == token.FUNC, first == token.CONST,
			first == token.VAR && statements.Len() == 0:
			to = &declarations
		case first == token.IDENT && p.tokens[1] == token.IDENT && strings.HasPrefix(s.code[p.start:], "_"):
			to = &fields
		}
		fmt.Fprintf(to, "//line %s:%d\n%s\n", s.path, s.line+strings.Count(s.code[:p.start], "\n"), s.code[p.start:p.end])
	}
	return fmt.Sprintf("package sample\n%s\ntype _ struct {\n%s}\nfunc _() error {\n%sreturn nil\n}\n", &declarations, &fields, &statements)
}
