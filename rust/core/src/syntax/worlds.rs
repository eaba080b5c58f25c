//! Moving a query into a world: `Y > 2` under `X=1` is `Y(X=1) > 2`.

use super::lexer::is_name_part;
use super::{Expr, ExprId, Formula, Span, Symbol, VarId, deeper};

struct Move<'a> {
    formula: &'a Formula,
    settings: &'a [(VarId, &'a str)],
    name: &'a dyn Fn(VarId) -> String,
    /// Every reading of a variable, in the order of the text.
    readings: Vec<ExprId>,
}

impl Formula {
    /// The text, in brackets, with each variable read under `settings`. A term that names a
    /// world of its own keeps its own settings, and takes the rest.
    pub fn in_world(&self, settings: &[(VarId, &str)], name: &dyn Fn(VarId) -> String) -> String {
        let is_reading = |&expr: &ExprId| {
            matches!(self[expr], Expr::Name(Symbol::Variable(_)) | Expr::World(..))
        };
        let mut readings: Vec<_> = self.exprs.keys().filter(is_reading).collect();
        readings.sort_by_key(|&expr| self.exprs[expr].1.start);
        let text = Move { formula: self, settings, name, readings }.rewrite(0..self.text.len());
        // A comment would swallow the closing bracket.
        if self.text.contains('#') { format!("({text}\n)") } else { format!("({text})") }
    }
}

impl Move<'_> {
    fn rewrite(&self, span: Span) -> String {
        let Formula { text, exprs, .. } = self.formula;
        let (mut moved, mut done) = (String::new(), span.start);
        loop {
            let next = self.readings.partition_point(|&expr| exprs[expr].1.start < done);
            let Some(&expr) = self.readings.get(next).filter(|&&e| exprs[e].1.start < span.end)
            else {
                return moved + &text[done..span.end];
            };
            moved += &text[done..exprs[expr].1.start];
            // The brackets or backticks that go may be all that parted a name from a word.
            if moved.ends_with(is_name_part) {
                moved.push(' ');
            }
            moved += &deeper(|| self.term(expr));
            done = exprs[expr].1.end;
        }
    }

    fn term(&self, expr: ExprId) -> String {
        let (var, own) = match &self.formula[expr] {
            Expr::World(var, own) => (*var, &own[..]),
            &Expr::Name(Symbol::Variable(var)) => (var, &[][..]),
            _ => unreachable!("only readings of variables are moved"),
        };
        let inner =
            own.iter().map(|&(set, to)| (set, self.rewrite(self.formula.exprs[to].1.clone())));
        let outer =
            self.settings.iter().filter(|(set, _)| own.iter().all(|(other, _)| other != set));
        let all = inner.chain(outer.map(|&(set, to)| (set, to.into())));
        let all: Vec<_> = all.map(|(set, to)| format!("{}={to}", (self.name)(set))).collect();
        format!("{}({})", (self.name)(var), all.join(", "))
    }
}
