//! What formulas add to the grammar: the terms `P(...)` and `E(...)`, and `sum(... for z in Z)`.
//!
//! A sum is unrolled as it is parsed: its body is read once for each value, with the name
//! standing for that literal. A term becomes a switch, and keeps its query as text.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::lexer::{Lexer, Token};
use super::parser::{Level, Parser};
use super::{Expr, ExprId, Formula, Mode, Orders, Resolver, Span, Symbol, Use, VarId, deeper};
use crate::error::{Kind, Result};
use crate::limits;
use crate::value::{Comparison, Operator, Value, range_of};

/// The query in a term, or its evidence.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Part {
    /// In the query language, with a literal for each name that a sum binds.
    pub text: String,
    /// The variable, if the text is nothing but one, in some world.
    pub variable: Option<VarId>,
    /// Each reading and its value, if the text is all of the form `Y(X=1) == 0 and Z == 1`.
    pub equalities: Vec<(Part, Value)>,
}

/// `P(query, given=given)`, or `E(...)` of the same.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Expectation {
    /// Whether it is a `P`.
    pub is_event: bool,
    /// The event, or the expression to average.
    pub query: Part,
    /// The evidence.
    pub given: Option<Part>,
    /// Whether it has draws of its own. Equal texts are then different random variables.
    pub draws: bool,
}

/// The states that a sum over a variable runs through.
pub type States<'a> = dyn Fn(VarId) -> Result<Vec<Value>> + 'a;

/// What stands directly inside a bracket, and not in a deeper one.
#[derive(Clone, Copy, Default)]
struct Inside {
    first_for: Option<usize>,
    bar: Option<usize>,
}

/// The state of a parser that reads a formula.
pub struct Unrolling<'t> {
    states: &'t States<'t>,
    /// By the place of each opening bracket.
    brackets: FxHashMap<usize, Inside>,
    /// The names that the enclosing sums bind, the innermost last.
    bound: Vec<(String, Value)>,
    /// Within a term: where each bound name stood, and its value.
    substituted: Option<Vec<(Span, Value)>>,
    /// The bytes of text that sums have read again.
    repeated: usize,
    /// Each is the switch of its number.
    pub terms: IndexSet<Expectation, FxBuildHasher>,
    /// The variables that sums run over.
    pub summed: IndexSet<VarId, FxBuildHasher>,
}

impl Formula {
    /// Parses a formula or a claim.
    pub fn parse_terms<'t>(
        text: &'t str,
        resolve: &mut Resolver,
        orders: &'t Orders,
        states: &'t States<'t>,
    ) -> Result<(Self, Box<Unrolling<'t>>)> {
        let mut parser = Parser::new(text, Mode::Query, resolve, orders);
        parser.unrolling = Some(Box::new(Unrolling {
            states,
            brackets: brackets(text),
            bound: Vec::new(),
            substituted: None,
            repeated: 0,
            terms: IndexSet::default(),
            summed: IndexSet::default(),
        }));
        Ok((parser.formula()?, parser.unrolling.expect("it was just set")))
    }
}

/// A sum's body comes before its `for`, so the parser has to know what lies ahead.
fn brackets(text: &str) -> FxHashMap<usize, Inside> {
    let (mut lexer, mut open) = (Lexer::new(text), Vec::new());
    let mut found = FxHashMap::<usize, Inside>::default();
    while let (Ok(token), span) = lexer.next() {
        match (token, open.last()) {
            (Token::End, _) => break,
            (Token::Mark("(" | "[" | "{"), _) => open.push(span.start),
            (Token::Mark(")" | "]" | "}"), _) => _ = open.pop(),
            (Token::Mark("|"), Some(&at)) => {
                found.entry(at).or_default().bar.get_or_insert(span.start);
            }
            (Token::Name(name, false), Some(&at)) if name == "for" => {
                found.entry(at).or_default().first_for.get_or_insert(span.start);
            }
            _ => {}
        }
    }
    found
}

impl<'t> Parser<'t, '_> {
    fn unrolling(&mut self) -> &mut Unrolling<'t> {
        self.unrolling.as_mut().expect("only a formula's parser comes here")
    }

    /// What a name that has just been taken starts, if that is particular to formulas.
    pub(super) fn formula_atom(
        &mut self,
        name: &str,
        quoted: bool,
        span: &Span,
    ) -> Result<Option<ExprId>> {
        let (is_call, bracket) = (self.sees("("), self.span.start);
        let state = self.unrolling();
        if !is_call && let Some((_, value)) = state.bound.iter().rfind(|(own, _)| own == name) {
            if let Some(substituted) = &mut state.substituted {
                substituted.push((span.clone(), value.clone()));
            }
            let literal = Expr::Literal(value.clone());
            return Ok(Some(self.add(literal, span.start)));
        }
        if quoted || state.substituted.is_some() {
            return Ok(None);
        }
        let inside = state.brackets.get(&bracket).copied().unwrap_or_default();
        match (name, inside.first_for) {
            ("P" | "E", _) if is_call => match inside.bar {
                Some(at) => Err(self.fault(&(at..at + 1), Kind::BarInTerm)),
                None => self.term(name == "P", span.start).map(Some),
            },
            ("P" | "E", _) if self.sees("[") => Err(self.fault(span, Kind::TermNotation)),
            ("sum" | "min" | "max" | "all" | "any", Some(clause)) if is_call => {
                self.gathered(name, span.start, clause).map(Some)
            }
            ("sum" | "all" | "any", None) if is_call => Err(self.fault(span, Kind::SumNotation)),
            _ => Ok(None),
        }
    }

    fn sees_word(&self, word: &str) -> bool {
        matches!(&self.token, Token::Name(name, false) if name == word)
    }

    fn term(&mut self, is_event: bool, start: usize) -> Result<ExprId> {
        self.unrolling().substituted = Some(Vec::new());
        let first = self.exprs.next_key();
        self.expect("(")?;
        let (query, mut given) = (self.value(Level::Cases)?, None);
        if self.accept(",")? && self.sees_word("given") {
            self.advance()?;
            self.expect("=")?;
            given = Some(self.value(Level::Cases)?);
            self.accept(",")?;
        }
        if !self.sees(")") {
            let kind = if self.sees("=") { Kind::StrayEquals } else { Kind::TermNotation };
            return Err(self.fault(&self.span, kind));
        }
        self.advance()?;
        let substituted = self.unrolling().substituted.take().unwrap_or_default();
        let term = Expectation {
            is_event,
            query: self.part(query, &substituted),
            given: given.map(|given| self.part(given, &substituted)),
            draws: self.exprs[first..].iter().any(|(expr, _)| matches!(expr, Expr::Draw(..))),
        };
        let (number, _) = self.unrolling().terms.insert_full(term);
        Ok(self.add(Expr::Name(Symbol::Switch(number)), start))
    }

    fn part(&self, expr: ExprId, substituted: &[(Span, Value)]) -> Part {
        let (whole, span) = &self.exprs[expr];
        let (mut text, mut done) = (String::new(), span.start);
        let first = substituted.partition_point(|(at, _)| at.start < span.start);
        for (at, value) in substituted[first..].iter().take_while(|(at, _)| at.end <= span.end) {
            text += &self.text[done..at.start];
            let is_plain = matches!(value, Value::Text(_) | Value::Small(0.., 1));
            let is_apart = !self.text[at.clone()].starts_with('`');
            text += &if is_plain && is_apart { value.to_string() } else { format!("({value})") };
            done = at.end;
        }
        text += &self.text[done..span.end];
        let equality = |(reading, value)| (self.part(reading, substituted), value);
        let equalities = self.equalities(expr).into_iter().flatten().map(equality).collect();
        Part { text, variable: variable_of(whole), equalities }
    }

    fn equalities(&self, expr: ExprId) -> Option<Vec<(ExprId, Value)>> {
        let (mut found, mut pending) = (Vec::new(), vec![expr]);
        while let Some(expr) = pending.pop() {
            match &self.exprs[expr].0 {
                Expr::Logic(true, clauses) => pending.extend(clauses.iter().rev()),
                &Expr::Compare(Comparison::Equal, reading, value) => {
                    variable_of(&self.exprs[reading].0)?;
                    found.push((reading, self.literal(value)?.clone()));
                }
                _ => return None,
            }
        }
        Some(found)
    }

    /// `sum(body for z in Z)` or one of its kin, whose first `for` is at `clause`.
    fn gathered(&mut self, function: &str, start: usize, clause: usize) -> Result<ExprId> {
        self.expect("(")?;
        let (body, mut items) = (self.span.start..clause, Vec::new());
        let close = self.unroll(&body, clause, &mut items)?;
        self.seek(close)?;
        self.expect(")")?;
        match function {
            "all" | "any" => Ok(self.add(Expr::Logic(function == "all", items), start)),
            "sum" => self.reduce(Operator::Add, items, start),
            "min" => self.reduce(Operator::Min, items, start),
            _ => self.reduce(Operator::Max, items, start),
        }
    }

    /// Reads the body at each value of the clauses from `clause` on, and gives where they end.
    fn unroll(&mut self, body: &Span, clause: usize, items: &mut Vec<ExprId>) -> Result<usize> {
        self.seek(clause)?;
        if !self.sees_word("for") {
            self.seek(body.start)?;
            items.push(self.value(Level::Cases)?);
            return match self.span.start == body.end {
                true => Ok(clause),
                false => Err(self.fault(&self.span, Kind::SumNotation)),
            };
        }
        self.advance()?;
        let span = self.span.clone();
        let (Token::Name(name, _), true) = (self.advance()?, self.accept("in")?) else {
            return Err(self.fault(&span, Kind::SumNotation));
        };
        if let Ok(Symbol::Variable(_)) = (self.resolve)(&name, Use::Read) {
            return Err(self.fault(&span, Kind::BindsVariable { variable: name[..].into() }));
        }
        let among = self.expression(Level::Or)?;
        let (next, mut close) = (self.span.start, self.span.start);
        for value in self.values_of(among)? {
            let state = self.unrolling();
            state.repeated += next - body.start;
            if state.repeated > limits::UNROLLED {
                return Err(Kind::SumsUnroll.into());
            }
            state.bound.push((name.to_string(), value));
            close = deeper(|| self.unroll(body, next, items))?;
            self.unrolling().bound.pop();
        }
        Ok(close)
    }

    /// What follows `in`: a variable, or a list or a range of literals.
    fn values_of(&mut self, among: ExprId) -> Result<Vec<Value>> {
        let literals = |parser: &Self, items: &[ExprId]| -> Option<Vec<Value>> {
            items.iter().map(|&item| parser.literal(item).cloned()).collect()
        };
        let values = match self.exprs[among].0.clone() {
            Expr::Name(Symbol::Variable(var)) => {
                self.unrolling().summed.insert(var);
                Some((self.unrolling().states)(var).or_else(|error| self.refuse(among, error))?)
            }
            Expr::List(items) => literals(self, &items),
            Expr::Range(ends) => match literals(self, &ends).as_deref() {
                Some([start, stop, step]) => {
                    let (start, step, count) =
                        range_of([start, stop, step]).or_else(|error| self.refuse(among, error))?;
                    if count > limits::UNROLLED / 8 {
                        return Err(Kind::SumsUnroll.into());
                    }
                    let value = |k| start.wrapping_add(step.wrapping_mul(k)).into();
                    Some((0..count as i64).map(value).collect())
                }
                _ => None,
            },
            _ => None,
        };
        match values.filter(|values| !values.is_empty()) {
            Some(values) if values.iter().any(|value| matches!(value, Value::Real(_))) => {
                self.refuse(among, Kind::SumOverIrrationals)
            }
            Some(values) => Ok(values),
            None => self.refuse(among, Kind::SumNotation),
        }
    }

    fn seek(&mut self, at: usize) -> Result<()> {
        self.lexer.seek(at);
        self.advance().map(drop)
    }
}

fn variable_of(expr: &Expr) -> Option<VarId> {
    match *expr {
        Expr::Name(Symbol::Variable(var)) | Expr::World(var, _) => Some(var),
        _ => None,
    }
}
