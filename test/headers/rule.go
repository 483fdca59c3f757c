package main

import (
	"go/ast"
	"go/token"
	"slices"
	"strings"
)

// misplaced returns the statements in the file's if and switch headers that belong on a
// line of their own.
func misplaced(file *ast.File) []ast.Stmt {
	var found []ast.Stmt
	ast.Inspect(file, func(node ast.Node) bool {
		statement, conditions := header(node)
		if statement != nil && !belongs(statement, conditions) {
			found = append(found, statement)
		}
		return true
	})
	return found
}

// header returns the statement in the header of an if or a switch, and what is tested after it.
func header(node ast.Node) (statement ast.Stmt, conditions []ast.Node) {
	switch node := node.(type) {
	case *ast.IfStmt:
		return node.Init, []ast.Node{node.Cond}
	case *ast.TypeSwitchStmt:
		return node.Init, []ast.Node{node.Assign}
	case *ast.SwitchStmt:
		if node.Tag != nil {
			conditions = append(conditions, node.Tag)
		}
		for _, clause := range node.Body.List {
			for _, condition := range clause.(*ast.CaseClause).List {
				conditions = append(conditions, condition)
			}
		}
		return node.Init, conditions
	}
	return nil, nil
}

// belongs reports whether a statement is one of the three kinds that a header may hold:
//
//	if v, ok := m[k]; ok               // declares a name that is tested
//	if got, want := f(), 3; got > want // declares several values, and all are tested
//	if c.file, err = open(); err != nil // assigns, and the error or the ok is tested
func belongs(statement ast.Stmt, conditions []ast.Node) bool {
	assignment, ok := statement.(*ast.AssignStmt)
	if !ok {
		return false
	}
	tested := func(target ast.Expr) bool { return mentions(conditions, target) }
	untested := func(target ast.Expr) bool { return !tested(target) }
	targets := assignment.Lhs
	parallel := len(assignment.Rhs) > 1
	switch {
	case assignment.Tok == token.DEFINE && parallel:
		return !slices.ContainsFunc(targets, untested)
	case assignment.Tok == token.DEFINE:
		return slices.ContainsFunc(targets, tested)
	case assignment.Tok == token.ASSIGN && !parallel:
		last := targets[len(targets)-1]
		return tested(last) && (len(targets) > 1 || isError(last))
	}
	return false
}

// isError goes by the name, such as err or closeErr, which spares the rule a type check.
func isError(target ast.Expr) bool {
	name, ok := target.(*ast.Ident)
	return ok && (name.Name == "err" || strings.HasSuffix(name.Name, "Err"))
}

// mentions reports whether target is a plain variable that one of the conditions uses.
func mentions(conditions []ast.Node, target ast.Expr) bool {
	variable, ok := target.(*ast.Ident)
	if !ok {
		return false
	}
	found := false
	var visit func(ast.Node) bool
	visit = func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.SelectorExpr: // The field in x.err is not the variable err.
			ast.Inspect(node.X, visit)
			return false
		case *ast.Ident:
			found = found || node.Name == variable.Name
		}
		return true
	}
	for _, condition := range conditions {
		ast.Inspect(condition, visit)
	}
	return found
}
