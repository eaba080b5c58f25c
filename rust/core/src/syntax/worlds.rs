//! Moving a query into a world: `Y > 2` under `X=1` is `Y(X=1) > 2`.

use super::lexer::is_name_part;
use super::{Expr, ExprId, Formula, Intervention, Span, Symbol, VarId, deeper};

/// A setting of the world that a query is moved into.
pub struct Outer<'a> {
    pub var: VarId,
    pub to: &'a str,
    /// The same value, written so that it is factual inside a mechanism too: `W()` for `W`.
    pub anywhere: String,
}

struct Move<'a> {
    formula: &'a Formula,
    settings: &'a [Outer<'a>],
    name: &'a dyn Fn(VarId) -> String,
    /// Every reading of a variable, in the order of the text.
    readings: Vec<ExprId>,
}

impl Formula {
    /// The text, in brackets, with each variable read under `settings`. A term that names a
    /// world of its own keeps its own settings, and takes the rest.
    pub fn in_world(&self, settings: &[Outer], name: &dyn Fn(VarId) -> String) -> String {
        let is_reading = |&expr: &ExprId| {
            matches!(self[expr], Expr::Name(Symbol::Variable(_)) | Expr::World(..))
        };
        let mut readings: Vec<_> = self.exprs.keys().filter(is_reading).collect();
        readings.sort_by_key(|&expr| self.exprs[expr].1.start);
        let text =
            Move { formula: self, settings, name, readings }.rewrite(0..self.text.len(), None);
        // A comment would swallow the closing bracket.
        if self.text.contains('#') { format!("({text}\n)") } else { format!("({text})") }
    }

    /// The variables that a mechanism reads in its own world.
    pub fn read_by(&self, mechanism: ExprId) -> Vec<VarId> {
        let (mut read, mut pending) = (Vec::new(), vec![mechanism]);
        let mut seen = rustc_hash::FxHashSet::default();
        while let Some(expr) = pending.pop() {
            match &self[expr] {
                _ if self.shares && !seen.insert(expr) => {}
                &Expr::Name(Symbol::Variable(var)) => read.push(var),
                Expr::World(_, settings) => {
                    let values = settings.iter().filter(|setting| !setting.is_mechanism);
                    pending.extend(values.map(|setting| setting.to));
                }
                other => pending.extend(other.operands()),
            }
        }
        read
    }
}

impl Move<'_> {
    /// `replaced` is the variable whose mechanism the span lies in, if any.
    fn rewrite(&self, span: Span, replaced: Option<VarId>) -> String {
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
            moved += &deeper(|| self.term(expr, replaced));
            done = exprs[expr].1.end;
        }
    }

    fn term(&self, expr: ExprId, replaced: Option<VarId>) -> String {
        let Formula { text, exprs, .. } = self.formula;
        let (var, own) = match &self.formula[expr] {
            Expr::World(var, own) => (*var, &own[..]),
            &Expr::Name(Symbol::Variable(var)) if replaced.is_none() => (var, &[][..]),
            // A mechanism's world has moved already. Only where the mechanism hides a setting
            // must that be written in, as the variable's natural value.
            &Expr::Name(Symbol::Variable(var)) => {
                let hidden = self.settings.iter().find(|o| o.var == var && replaced == Some(var));
                return hidden.map_or(&text[exprs[expr].1.clone()], |o| &o.anywhere).into();
            }
            _ => unreachable!("only readings of variables are moved"),
        };
        let inner = own.iter().map(|&Intervention { var, to, is_mechanism }| {
            let (sign, within) = if is_mechanism { (" := ", Some(var)) } else { ("=", replaced) };
            format!("{}{sign}{}", (self.name)(var), self.rewrite(exprs[to].1.clone(), within))
        });
        let outer = self.settings.iter().filter(|outer| own.iter().all(|s| s.var != outer.var));
        let outer = outer.map(|Outer { var, to, anywhere }| {
            format!("{}={}", (self.name)(*var), if replaced.is_some() { anywhere } else { *to })
        });
        format!("{}({})", (self.name)(var), Vec::from_iter(inner.chain(outer)).join(", "))
    }
}
