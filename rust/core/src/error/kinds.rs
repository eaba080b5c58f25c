//! Every kind of refusal, with its message. A message names the cause, and what to do.
//!
//! A kind's first [`Literal`] or `String` is the offending value, and its first [`Name`] is the
//! variable that it is about. A fault in an expression is listed under `Model`, and is laid on
//! the query where the expression is a query's.

use std::fmt;

use super::Class;
use super::fields::{Field, Listing, Magnitude, Name};
use crate::limits;
use crate::literal::Literal;

/// Declares [`Kind`] from entries `Variant { fields } => "format", arguments;` under each class.
macro_rules! kinds {
    ($($class:ident {
        $($kind:ident $({ $($field:ident: $type:ty),* })? => $message:literal $(, $argument:expr)*;)*
    })*) => {
        /// What is wrong.
        #[derive(Clone, Debug, PartialEq)]
        #[expect(missing_docs, reason = "each message says what its kind and fields are")]
        pub enum Kind {
            $($($kind $({ $($field: $type),* })?,)*)*
        }

        impl Kind {
            pub(super) fn class(&self) -> Class {
                match self {
                    $($(Self::$kind { .. } => Class::$class,)*)*
                }
            }

            /// The name of the variant.
            pub fn name(&self) -> &'static str {
                match self {
                    $($(Self::$kind { .. } => stringify!($kind),)*)*
                }
            }

            /// The offending value, name or key.
            pub fn value(&self) -> Option<Literal> {
                match self {
                    $($(Self::$kind $({ $($field),* })? => None$($(.or($field.value()))*)?,)*)*
                }
            }

            pub(super) fn variable(&self) -> Option<&Name> {
                match self {
                    $($(Self::$kind $({ $($field),* })? => None$($(.or($field.variable()))*)?,)*)*
                }
            }

            #[cfg(test)]
            pub(super) fn examples() -> Vec<Self> {
                vec![$($(Self::$kind $({ $($field: Field::example(stringify!($field))),* })?,)*)*]
            }
        }

        impl fmt::Display for Kind {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                match self {
                    $($(Self::$kind $({ $($field),* })? => write!(f, $message $(, $argument)*),)*)*
                }
            }
        }
    };
}

kinds! {
    Model {
        // Tokens
        NotAnOperator { mark: String } => "'{mark}' is not an operator; write 'not'";
        Typographic { mark: String } => "'{mark}' is typographic; write it in plain ASCII";
        StrayDot => "unexpected '.'; a function needs no module, and a name with a dot goes in backticks";
        StrayMark { mark: String } => "unexpected {mark:?}; a name with such a mark goes in backticks";
        Unclosed { what: &'static str } => "this {what} is never closed";
        MalformedEscape => "this string has a malformed escape";
        MalformedNumber { text: String } => "{text} is not a number";

        // Grammar
        StrayEquals => "unexpected '='; compare with '=='";
        StrayMechanism => "unexpected ':='; it stands in the brackets of a world, as in Y(X := 1)";
        StrayComma => "unexpected ','; join conditions with 'and'";
        StrayName => "expected an operator here; a name with spaces goes in backticks";
        ExpectedOperator => "expected an operator or the end here";
        ExpectedMark { mark: &'static str } => "expected '{mark}' here";
        ExpectedValue => "expected a value here";
        EndsEarly => "the text ends where a value is needed";
        LooseBits { word: &'static str } => "'&', '|' and '^' bind tighter than a comparison; join comparisons with '{word}', or put each in brackets";

        // Worlds and calls
        WorldOfParameter { name: String } => "{name} is a parameter, and worlds are about variables";
        WorldInEquation => "an equation cannot name a world; only a query can";
        ExpectedSetting => "expected a setting here, as in Y(X=1)";
        DoNotation => "an intervention is written on the variable that it affects: P(Y = 1 | do(X = 1)) is prob(\"Y(X=1) == 1\"), and evidence goes in given=";
        SubscriptNotation => "a world goes in round brackets: Y_{{X=1}} is written Y(X=1)";
        SetTwice { variable: Name } => "{variable} is set twice in one world";
        UnnamedSetting { variable: Name } => "a world names what it sets, as in {variable}(X=1)";
        NamedArguments { function: String } => "{function} takes its arguments by position";
        MisspeltFunction { name: String, near: &'static str } => "unknown function {name}; did you mean {near}?";
        UnknownFunction { name: String, known: String } => "unknown function {name}; there are {known}";
        ArgumentCount { function: String, count: usize } => "{function} does not take {count} arguments";
        DrawInQuery => "a query draws only in a mechanism, which replaces an equation, as in Y(X := bernoulli(0.3))";
        ResampleInEquation => "an equation cannot resample; only a query can";

        // Lists, tuples and dictionaries
        ExpectedSingleValue => "expected a single value here; index it, as in [0.2, 0.7][X]";
        ListIndexedByTuple => "a list takes one index, as in [..][X][W]";
        NotIndexable => "only a list or a dictionary can be indexed";
        KeyLength { has: usize, needs: usize } => "this key has {has} parts, and the index {needs}";
        KeyTwice { key: Literal } => "the key {key} stands twice";
        TupleLengths => "the two tuples differ in length";
        NotAContainer => "'in' needs a list, a tuple, a set or a range";
        NothingToChoose => "min and max need at least one value";
        DrawnTwice => "this value stands twice in the draw";
        DrawArguments { draw: &'static str, needs: &'static str } => "{draw} needs {needs}";

        // Values
        NotFinite { value: Literal } => "{value} is not a finite number";
        NotANumber { value: Literal } => "{value} is not a number";
        NotWhole { value: Literal } => "{value} is not a whole number";
        TooManyDigits => "a number has more than {} binary digits", limits::NUMBER_BITS;
        LabelAsCondition { label: Literal } => "{label} is a string, where a number or a condition is needed";
        LabelAsNumber { label: Literal } => "{label} is a string, where a number is needed; compare it, as in ... == {label}";
        LabelBesideNumber { left: Literal, right: Literal } => "{left} and {right} have no order: only one is a string";
        UnorderedLabels => "these labels have no declared order, and the alphabet is never used; list those that count, as in G in [\"medium\", \"high\"], or declare the order with xs.Table(..., ordered=True), ordered = true in a file's table, or an ordered pandas category";
        NotInOrder { value: Literal, order: Listing } => "{value} has no place in the declared order, which is {order}";
        OrdersDiffer { one: Listing, other: Listing } => "these labels have two declared orders, ({one}) and ({other}), and neither contains the other";
        DivisionByZero => "division by zero";
        NoLogarithm { value: Literal } => "{value} has no logarithm";
        NoLogit { value: Literal } => "{value} has no logit, which needs a probability other than 0 and 1";
        NegativeCount { value: Literal } => "a count cannot be negative, and this one is {value}";
        NotReal { base: Literal, exponent: Literal } => "{base} to the power {exponent} is not real";
        Cancellation => "irrational numbers cancel here in all of {} binary digits, and no algebra shows the result to be 0; simplify the expression, or round them first", limits::PRECISION;
        BeyondRange => "a number is beyond exp(±{})", limits::LOGARITHM;
        TooClose { left: Literal, right: Literal } => "{left} and {right} are too close to compare, as they come from irrational numbers; round them first";
        MissingKey { key: Literal, keys: Listing } => "the look-up has no key {key} (it has {keys})";
        NotAnEvent { value: Literal } => "an event must be 0 or 1, so compare this with something: it can be {value}";
        UndefinedSomewhere => "this is undefined or out of range for some values of its inputs";

        // Draws
        NotAProbability { value: Literal } => "a probability must lie in [0, 1], and this one is {value}";
        NegativeProbability { value: Literal } => "the probability {value} is negative";
        WrongSum { sum: Literal, row: Listing } => "the probabilities {row} sum to {sum}, not to 1";
        NegativeRate { value: Literal } => "a rate cannot be negative, and this one is {value}";
        NoSpread { value: Literal } => "a standard deviation must be positive, and this one is {value}";
        RangeTooWide { end: Literal } => "{end} is too large for a range";
        EmptyRange { ends: Literal } => "range{ends} is empty";

        // Tables
        EmptyTable => "a table needs at least one row and one state";
        StateTwice { states: Listing } => "a state stands twice among {states}";
        RowShape { key: Literal, parents: Listing } => "the row for {key} does not fit the parents ({parents})";
        RowTwice { key: Literal } => "the row for {key} stands twice";
        MissingRow { keys: Listing } => "the table has no row for these values (it has {keys})";
        DrawInTable => "an entry cannot draw";

        // Building a model
        NotAName { shown: String } => "a name is a string, not {shown}";
        NotAnEquation { shown: String } => "{shown} is not an equation";
        NotUnicode => "the text is not valid Unicode";
        DefinedTwice { variable: Name } => "{variable} is defined twice; give each its own name";
        ParameterNotANumber { value: Literal, name: String } => "the parameter {name} is {value}, not a number";
        ReadsVariable { name: String, reader: &'static str } => "{reader} reads only parameters, and {name} is a variable";
        InputTwice { name: String } => "the input {name} stands twice";
        InputIsParameter { name: String } => "the input {name} is a parameter, not a variable";
        Cycle { reads: Listing } => "the equations form a cycle: {reads}; remove one of these";

        // Network files
        MalformedFile { reason: String } => "{reason}";
        EquationInBif { variable: Name } => "{variable} has an equation, which BIF cannot hold; save as TOML";
        ExogenousInBif { variable: Name } => "{variable} is exogenous, which BIF cannot hold; save as TOML";
        MissingRowInBif { variable: Name, parents: Listing } => "{variable} lacks a row for some values of {parents}, which BIF cannot hold; save as TOML";
    }

    Query {
        // Names and states
        UnquotedLabel { name: String } => "unknown name {name}; for the string, write \"{name}\"";
        MisspeltName { name: String, near: String } => "unknown name {name}; did you mean {near}?";
        UnknownName { name: String, known: Listing } => "unknown name {name}; the model has {known}";
        NotAVariable { name: String } => "{name} is a parameter, not a variable";
        NotAParameter { variable: Name } => "{variable} is a variable, not a parameter";
        NeverTakes { variable: Name, value: Literal, states: Listing } => "{variable} is never {value}: its states are {states}";
        NeverGives { value: Literal, states: Listing } => "this expression is never {value}: its states are {states}";

        // Formulas
        TermNotation => "a term is written P(event), E(expression) or, with evidence, P(Y == 1, given=X == 0 and Z == 1)";
        BarInTerm => "evidence goes in given=, as in P(Y == 1, given=X == 0); for either of two events, write 'or'";
        SumNotation => "a sum is written sum(P(Z == z) for z in Z), over a variable's states, a list of values or a range";
        BindsVariable { variable: Name } => "{variable} is a variable, so it cannot also run over values; choose a new name";
        SumOverIrrationals => "some of these states are irrational, so no literal stands for them; sum over a variable that they come from";
        VariableOutsideTerm { variable: Name } => "a formula reads {variable} only inside P(...) or E(...)";
        ComputedIndex => "outside P(...) and E(...), a look-up's index is a constant or the name of a sum; choose with 'if' instead";

        // Arguments from Python
        NotText { shown: String } => "expected a name or an expression as a string, not {shown}";
        NotAValue { shown: String } => "{shown} is not a number or a string";
        BadOption { shown: String, rule: &'static str } => "{rule}, not {shown}";
        BadChoice { shown: String, option: &'static str, choices: Listing } => "{option} is one of {choices}, not {shown}";
        NoSuchNumber { count: usize } => "the question has only {count} numbers";

        // Questions
        MechanismCycle { reads: Listing } => "the mechanisms of this world form a cycle: {reads}; to read a factual value, write = in place of :=";
        DrawInMovedSetting => "this setting would be written once for each term, so it cannot draw";
        EmptySwitch { name: String } => "{name} has no values to run over";
        ExogenousRole { variable: Name, role: &'static str } => "{role} must be endogenous, and {variable} is exogenous";
        SameGroups { value: Literal } => "x0 and x1 are both {value}; name two different groups";
        WorldInOutcome => "y cannot name a world; the measures choose those";
        ResampleInOutcome => "y cannot resample; it is a function of one variable";
        OutcomeIsTreatment { variable: Name } => "x and y are both {variable}; y must be another variable";
        OutcomeReadsNone => "y must read one endogenous variable, as \"Y == 1\" does, and reads none";
        OutcomeReadsSeveral { variables: Listing } => "y must read one endogenous variable, and reads {variables}";
        MediatorHasRole { variable: Name } => "{variable} cannot be a mediator and also x or y";
        IrrationalValue { value: Literal } => "exact=True needs rational values, and the query can be {value}, which is irrational";
        IrrationalFactor => "exact=True needs rational values, and the query has a factor or a draw that is irrational";
        IrrationalProbabilities { variable: Name } => "exact=True needs rational probabilities, and those of {variable} are irrational; leave it out, or round them";
        CouplingOfEquation { variable: Name } => "coupling= names {variable}, which is no table: its equation already says how its worlds are tied";
        ThreeGumbelRows { variable: Name } => "the Gumbel coupling is exact for two rows of a table at once, and this query can read three of {variable}; ask about two worlds at a time, or name another coupling for it";
        MeanCancels => "the values are so much larger than the steps between them that floats would lose the answer, and fractions cannot give it; take the offset off the values, or ask about the parts apart";
        AnswerOverflows => "the answer is too large for a float; ask with exact=True";

        // Sweeps and gradients
        NoClosedForm { cause: &'static str } => "symbolic=True has no closed form where {cause}; write a number in its place, or sweep it with over=";
        ExactSweep => "a sweep is in floats; for fractions, ask at each point with at()";
        NothingToSweep { name: String } => "{name} needs at least one value to sweep over, and each must be a finite number";
        MovingValues => "the values of this distribution move with a swept parameter; sweep the probability of an event, or a mean";
        SweepOverflows => "the answer is too large for a float";
        ExactGradient => "a gradient is in floats; leave exact=True out";
        EmptyGroupInGradient => "resample has no derivative at these values, where one of its groups has probability 0 that a small change may raise; take the gradient at a point nearby";
        InfiniteDerivative => "a derivative is infinite at these values, as that of sqrt is at 0";

        // Bounds
        ResampleInBounds => "bounds do not take resample, since the distribution that it draws from is itself unknown; write the draw out, as in Y(M := bernoulli(0.3))";
        BoundsOverflow => "the query's values or probabilities are too large or too small for a float";
    }

    ImpossibleEvidence {
        ImpossibleEvidence => "the evidence has probability 0, so nothing can be conditioned on it";
        ImpossibleInTerm { given: String } => "the evidence {given} has probability 0, and the formula needs this term";
        EmptyGroup { variable: Name, value: Literal, group: usize } => "the group x{group} is empty: {variable} == {value} has probability 0; choose a value that occurs";
    }

    NotIdentified {
        DependsOnCoupling { tables: Listing, is_certain: bool } => "the answer {} on how the rows of the table of {tables} are coupled across worlds, which a table does not say; pass coupling=\"monotone\", \"independent\" or \"gumbel\", or get the range over all couplings from xs.bounds or m.bounds(query, given=...)", if *is_certain { "depends" } else { "may depend" };
        UnknownMechanism { variable: Name } => "the answer may depend on how {variable} is tied across worlds, which its equation leaves open; to take its draws as the mechanism, remove any_mechanism from around them";
    }

    TooLarge {
        // Text and files
        TooLargeToCouple { variable: Name } => "the table of {variable} has too many states or rows to be read in several worlds under this coupling; pass coupling=\"monotone\", or merge some states";
        NestsTooDeep => "the expression nests over {} levels deep", limits::NESTING;
        LookupsExpand => "nested look-ups expand to over {} entries; index each with one tuple", limits::REWRITTEN;
        SumsUnroll => "the formula's sums unroll to over {} bytes of text; sum over fewer variables, or let E(...) do the summing", limits::UNROLLED;
        FileTooLarge { reason: String } => "{reason}";

        // Models and lowering
        TooManyStates { variable: Name } => "{variable} has over {} values", limits::LISTED;
        TooManyOutcomes => "this draw has over {} values; use fewer, for example by counting in tens", limits::OUTCOMES;
        TooManySettings => "the parents have over 2^64 settings";
        TablesTooLarge { entries: Magnitude, limit: usize } => "this needs tables of {entries} entries or more, and the limit is {limit}; use fewer distinct values, for example by rounding";
        SumTooLarge => "this sum has over {} values; use fewer digits, or compare it at once", limits::TABLE;

        // Verification
        InterpreterTooSlow => "it would take too long, or need too much memory";
        InterpreterUndefined => "it meets a value that it cannot compute";

        // Questions and samples
        JointTooLarge { cells: Magnitude } => "the joint table has {cells} cells, and the limit is {}; ask about fewer variables", limits::JOINT;
        SampleTooLarge { rows: usize, bytes: f64 } => "{rows} rows need {bytes:.1e} bytes, which is more than memory= allows";

        // Rows of evidence
        CircuitTooLarge => "summing out what the evidence leaves hidden takes over {} products or entries, which is the limit; observe more variables, or give the hidden ones fewer states", limits::CIRCUIT;
        RowsTooLong { rows: usize, seconds: f64 } => "{rows} distinct rows at {seconds:.1e} s each are past the limit of {} s on one core", limits::SECONDS;

        // Plans
        PlanPastMemory { work: Magnitude, unit: &'static str, bytes: f64, allowed: f64, advice: &'static str } => "it has {work} {unit}, and needs {bytes:.0} bytes at least, and memory= allows {allowed:.0}; {advice}";
        PlanPastTime { work: Magnitude, unit: &'static str, seconds: f64, advice: &'static str } => "it has {work} {unit}, and would take some {seconds:.1e} s on one core, past the limit of {} s; {advice}", limits::SECONDS;
        PlanPastSize { work: Magnitude, unit: &'static str, advice: &'static str } => "it has {work} {unit}, and its tables would be past the limit on their size; {advice}";
        TooManyTerms { count: usize } => "its {count} terms would take over {} s on one core, which is the limit", limits::SECONDS;

        // Memory
        PastStatedMemory { what: &'static str, needed: f64, allowed: f64 } => "{what} would take {needed:.1e} bytes or more, and memory= allows {allowed:.1e}; raise it, or ask for less at once";
        PastFreeMemory { what: &'static str, needed: f64, allowed: f64 } => "{what} would take {needed:.1e} bytes or more, over half of the memory that the process has left, and {allowed:.1e} are allowed; ask for less at once";

        // Sweeps and gradients
        ProgramTooLong => "the equations take over {} steps to record, which is the limit; ask about fewer variables", limits::TAPE;
        ClosedFormTooLong => "a closed form would take over {} steps, which is the limit; ask about fewer variables", limits::CLOSED_FORM;
        SweepTooLong { points: usize, seconds: f64 } => "{points} points at {seconds:.1e} s each are past the limit of {} s on one core", limits::SECONDS;

        // Bounds
        MergingTooLong => "their response functions take over {} steps to merge, which is the limit; merge rare values, or give them fewer parents", limits::MERGING;
        TooManyCases { cases: Magnitude, variables: Listing } => "bounds on this query need {cases} cases of {variables} and their parents, and the limit is {}; merge rare values, or ask about fewer worlds", limits::CASES;
        WitnessTooLarge => "a witness needs over {} entries", limits::TABLE;
    }

    Interrupted {
        Interrupted => "interrupted";
    }
}
