//! Catching slips such as `Sex == "male"`, which would pass for events of probability 0.
//!
//! The check reads the text alone, so it holds in every world and at every parameter value.

use std::sync::{Arc, OnceLock};

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::{Equation, Model, Switch};
use crate::error::{Error, Kind, Result, listing};
use crate::syntax::{Draw, Expr, ExprId, Formula, Intervention, Symbol, VarId, deeper};
use crate::value::Values;
use crate::value::{Comparison, Operator, Value};

/// The strings that an expression can give, and whether it can give a number.
#[derive(Clone, Default)]
pub struct Vocabulary {
    words: Option<Values>,
    /// A long list of words as a set, made when it is first searched.
    index: Arc<OnceLock<FxHashSet<Value>>>,
    numeric: bool,
}

impl Vocabulary {
    pub fn of_values(values: &Values) -> Self {
        let numeric = values.iter().any(|value| value.text().is_none());
        let words = match numeric {
            true => values.iter().filter(|value| value.text().is_some()).cloned().collect(),
            false => values.clone(),
        };
        Self {
            words: Some(words).filter(|words| !words.is_empty()),
            index: Arc::default(),
            numeric,
        }
    }

    pub(crate) fn of_formula(
        model: &Model,
        formula: &Formula,
        expr: ExprId,
        switches: &[Switch],
    ) -> Self {
        let mut found =
            Gathered { model, formula, switches, words: IndexSet::default(), numeric: false };
        found.visit(expr);
        let words = (!found.words.is_empty()).then(|| found.words.into_iter().cloned().collect());
        Self { words, index: Arc::default(), numeric: found.numeric }
    }

    pub(crate) fn words(&self) -> &[Value] {
        self.words.as_deref().unwrap_or_default()
    }

    pub(crate) fn has(&self, value: &Value) -> bool {
        match self.words() {
            _ if value.text().is_none() => self.numeric,
            few if few.len() <= 32 => few.contains(value),
            many => self.index.get_or_init(|| many.iter().cloned().collect()).contains(value),
        }
    }

    /// The refusal of a value that is not among these, of a variable or of an expression.
    fn slip(&self, variable: Option<&str>, value: &Value) -> Error {
        let numbers = self.numeric.then(|| "numbers".to_string());
        let states = listing(numbers.into_iter().chain(self.words().iter().map(Value::to_string)));
        match variable {
            Some(name) => Kind::NeverTakes { variable: name.into(), value: value.into(), states },
            None => Kind::NeverGives { value: value.into(), states },
        }
        .into()
    }
}

struct Gathered<'a> {
    model: &'a Model,
    formula: &'a Formula,
    switches: &'a [Switch],
    words: IndexSet<&'a Value, FxBuildHasher>,
    numeric: bool,
}

impl<'a> Gathered<'a> {
    fn value(&mut self, value: &'a Value) {
        if value.text().is_some() {
            self.words.insert(value);
        } else {
            self.numeric = true;
        }
    }

    fn variable(&mut self, var: VarId) {
        let known = self.model.vocabulary(var);
        self.words.extend(known.words());
        self.numeric |= known.numeric;
    }

    fn visit(&mut self, expr: ExprId) {
        let results = match &self.formula[expr] {
            Expr::Literal(value) => return self.value(value),
            &Expr::Name(Symbol::Variable(var)) => return self.variable(var),
            &Expr::Name(Symbol::Switch(number)) => {
                return self.switches[number].1.iter().for_each(|value| self.value(value));
            }
            world @ &Expr::World(var, _) => {
                self.variable(var);
                // A new string that the world sets may be handed down to the variable.
                let (numeric, words) = (self.numeric, self.words.len());
                for set in world.operands() {
                    deeper(|| self.visit(set));
                }
                let Expr::World(_, settings) = world else { return };
                let is_known = |word: &Value| {
                    settings.iter().any(|setting| self.model.vocabulary(setting.var).has(word))
                };
                let added = self.words.split_off(words);
                self.words.extend(added.into_iter().filter(|word| !is_known(word)));
                self.numeric = numeric;
                return;
            }
            other => other.choices(),
        };
        self.numeric |= results.is_empty() && !matches!(self.formula[expr], Expr::Lookup(_));
        results.into_iter().for_each(|result| deeper(|| self.visit(result)));
    }
}

/// Refuses a comparison with, or a setting to, a literal that can only be a slip.
pub(crate) fn check(model: &Model, formula: &Formula, switches: &[Switch]) -> Result<()> {
    // `X in [...]` compares one subject many times.
    let mut last: Option<(ExprId, Vocabulary)> = None;
    for (expr, _) in &formula.exprs {
        match *expr {
            Expr::Compare(Comparison::Equal | Comparison::NotEqual, a, b) => {
                let (subject, literal, value) = match (&formula[a], &formula[b]) {
                    (Expr::Literal(_), Expr::Literal(_)) => continue,
                    (_, Expr::Literal(value)) => (a, b, value),
                    (Expr::Literal(value), _) => (b, a, value),
                    _ => continue,
                };
                last.take_if(|(known, _)| *known != subject);
                let (_, known) = last.get_or_insert_with(|| match formula[subject] {
                    Expr::Name(Symbol::Variable(var)) => (subject, model.vocabulary(var).clone()),
                    _ => (subject, Vocabulary::of_formula(model, formula, subject, switches)),
                });
                if !known.has(value) {
                    let subject = match formula[subject] {
                        Expr::Name(Symbol::Variable(var)) | Expr::World(var, _) => {
                            Some(model.name(var))
                        }
                        Expr::Name(Symbol::Switch(number)) => Some(&switches[number].0[..]),
                        _ => None,
                    };
                    return Err(formula.point(literal, known.slip(subject, value)));
                }
            }
            Expr::Compare(_, a, b) => refuse_ordering(model, formula, switches, &[a, b])?,
            Expr::Chain(_, ref rest) if matches!(rest[0].0, Operator::Min | Operator::Max) => {
                refuse_ordering(model, formula, switches, &expr.operands())?;
            }
            Expr::World(_, ref settings) => {
                for &setting in settings {
                    check_results(model, formula, switches, setting)?;
                }
            }
            _ => {}
        }
    }
    Ok(())
}

/// Checks the value that a setting names, or each one among which a mechanism chooses.
fn check_results(
    model: &Model,
    formula: &Formula,
    switches: &[Switch],
    Intervention { var, to, is_mechanism }: Intervention,
) -> Result<()> {
    let values = match &formula[to] {
        Expr::Literal(value) => std::slice::from_ref(value),
        &Expr::Name(Symbol::Switch(number)) => &switches[number].1,
        // These are numbers, which is a slip if the variable takes labels.
        Expr::Draw(_, Draw::Bernoulli(_)) | Expr::Compare(..) if is_mechanism => &[Value::ONE],
        other if is_mechanism => {
            let choice = |to| Intervention { var, to, is_mechanism };
            let check = |to| deeper(|| check_results(model, formula, switches, choice(to)));
            return other.choices().into_iter().try_for_each(check);
        }
        _ => &[],
    };
    let check = |value| model.check_setting(var, value);
    values.iter().try_for_each(check).map_err(|slip| formula.point(to, slip))
}

/// Refuses to order operands that can only be labels. Those with an order are ranks by now.
fn refuse_ordering(
    model: &Model,
    formula: &Formula,
    switches: &[Switch],
    operands: &[ExprId],
) -> Result<()> {
    let is_label = |&operand: &ExprId| match formula[operand] {
        Expr::Name(Symbol::Variable(var)) => !model.vocabulary(var).numeric,
        _ => !Vocabulary::of_formula(model, formula, operand, switches).numeric,
    };
    match operands.iter().all(is_label) {
        true => Err(formula.point(operands[0], Kind::UnorderedLabels)),
        false => Ok(()),
    }
}

impl Model {
    fn vocabulary(&self, var: VarId) -> &Vocabulary {
        self.variables[var].vocabulary.get().expect("parents are built before their children")
    }

    /// Refuses a value that a variable can never take, of itself.
    pub(crate) fn check_state(&self, var: VarId, value: &Value) -> Result<()> {
        let known = self.vocabulary(var);
        if known.has(value) { Ok(()) } else { Err(known.slip(Some(self.name(var)), value)) }
    }

    /// A variable may be set to a new value, but not to one of the wrong kind or to a near
    /// miss of a state, unless a child has an entry for it.
    fn check_setting(&self, var: VarId, value: &Value) -> Result<()> {
        let Err(slip) = self.check_state(var, value) else { return Ok(()) };
        let mentions = |&child: &VarId| {
            match self.variables[child].equation() {
            Equation::Table(table) => table.levels.iter().any(|levels| levels.contains(value)),
            Equation::Formula(formula) => formula.exprs.iter().any(|(expr, _)| {
                matches!(expr, Expr::Lookup(lookup) if lookup.keys.iter().any(|key| key.contains(value)))
            }),
        }
        };
        let fold = |text: &str| text.trim().to_lowercase();
        let words = self.vocabulary(var).words();
        let is_new_word = value.text().is_some_and(|text| {
            let alike =
                |word| strsim::normalized_damerau_levenshtein(&fold(text), &fold(word)) >= 0.7;
            !words.is_empty() && !words.iter().filter_map(Value::text).any(alike)
        });
        if is_new_word || self.variables[var].children.iter().any(mentions) {
            Ok(())
        } else {
            Err(slip)
        }
    }
}
