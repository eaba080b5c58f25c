//! Hugin's NET language, also as SamIam, bnlearn, pgmpy and pyAgrum write it.

use crate::Variable;
use crate::error::{Error, Result, shown};
use crate::network::{MAX_PARENTS, MAX_STATES, Network, too_many, unsupported_node};
use crate::scanner::{Comments, Scanner, is_blank, is_line_end, version_numbers};
use crate::table::Order;

pub(crate) fn read(text: &str) -> Result<Vec<Variable>> {
    let mut reader = Reader {
        scanner: Scanner::new(text, Comments::Percent),
        network: Network::default(),
        order: Order::ChildFastest,
    };
    // A class holds its attributes, nodes and potentials in one block.
    let in_class = reader.scanner.keyword("class")?;
    if in_class {
        reader.word("the name of the class")?;
        reader.scanner.expect(b'{')?;
    }
    while reader.scanner.look()?.is_some_and(|byte| !in_class || byte != b'}') {
        reader.item(in_class)?;
    }
    if in_class {
        reader.scanner.expect(b'}')?;
        if reader.scanner.look()?.is_some() {
            return Err(reader.scanner.expected("the end of the file after its one class"));
        }
    }
    reader.network.finish()
}

struct Reader<'a> {
    scanner: Scanner<'a>,
    network: Network<'a>,
    order: Order,
}

impl<'a> Reader<'a> {
    fn item(&mut self, in_class: bool) -> Result<()> {
        const EXPECTED: &str = "net, node or potential";
        let start = self.scanner;
        self.scanner.keyword("discrete")?;
        match self.word(EXPECTED)?.to_ascii_lowercase().as_str() {
            "net" => self.attributes(|reader, attribute| match attribute {
                "software" => reader.software(),
                _ => reader.skip_value(),
            }),
            "node" => self.node(),
            "potential" => self.potential(),
            kind @ ("continuous" | "decision" | "utility" | "function" | "instance"
            | "temporal") => {
                self.scanner.keyword("node")?;
                Err(unsupported_node(self.word("a name")?, kind, start.at))
            }
            _ if in_class && self.scanner.eat(b'=')? => self.skip_value(),
            _ => Err(start.expected(EXPECTED)),
        }
    }

    /// aGrUM before 0.18 ran the first parent fastest.
    fn software(&mut self) -> Result<()> {
        if self.scanner.look()? == Some(b'"') {
            let version = self.string()?.strip_prefix("aGrUM ");
            if version.is_some_and(|version| version_numbers(version).lt([0, 18])) {
                self.order = Order::ParentsReversed;
            }
        }
        self.skip_value()
    }

    fn node(&mut self) -> Result<()> {
        let at = self.scanner.at;
        let name = self.word("the name of a node")?;
        let (mut labels, mut values, mut boolean) = (None, None, false);
        self.attributes(|reader, attribute| match attribute {
            "states" => reader.once(&mut labels, attribute, Self::list),
            "state_values" => reader.once(&mut values, attribute, Self::list),
            "subtype" => {
                boolean = reader.scanner.keyword("boolean")?;
                reader.skip_value()
            }
            _ => reader.skip_value(),
        })?;
        let mut states = labels.unwrap_or_default();
        // Hugin leaves the labels of numbered, interval and Boolean nodes empty.
        if states.iter().all(String::is_empty) {
            match values {
                Some(values) if values.len() == states.len() => states = values,
                Some(ends) if ends.len() == states.len() + 1 => {
                    states = ends.windows(2).map(|pair| pair.join(" - ")).collect();
                }
                None if boolean && states.len() == 2 => {
                    states = vec!["false".into(), "true".into()]
                }
                _ => {}
            }
        }
        self.network.declare(name, states, at)
    }

    fn potential(&mut self) -> Result<()> {
        let at = self.scanner.at;
        self.scanner.expect(b'(')?;
        let child = self.word("the name of a node")?;
        let mut parents = Vec::new();
        if self.scanner.eat(b'|')? {
            while self.scanner.look()? != Some(b')') && parents.len() <= MAX_PARENTS {
                parents.push(self.word("the name of a parent")?);
            }
        }
        let header = self.network.header(child, parents, at)?;
        self.scanner.expect(b')')?;
        let mut numbers = None;
        self.attributes(|reader, attribute| match attribute {
            "data" => {
                reader.once(&mut numbers, attribute, |reader| reader.data(child, header.width))
            }
            "model_data" => reader.empty_model(child),
            _ => reader.skip_value(),
        })?;
        // To Hugin, a potential without data is uniform.
        let weights = numbers.unwrap_or_else(|| vec![1.0; header.rows * header.width]);
        header.fill_weights(&mut self.network, weights, self.order)
    }

    /// Reads `{ name = value; ... }`. `value` reads a value and its semicolon.
    fn attributes(&mut self, mut value: impl FnMut(&mut Self, &str) -> Result<()>) -> Result<()> {
        self.scanner.expect(b'{')?;
        while !self.scanner.eat(b'}')? {
            let name = self.word("an attribute or \"}\"")?.to_ascii_lowercase();
            self.scanner.expect(b'=')?;
            value(self, &name)?;
        }
        Ok(())
    }

    /// Reads the value of an attribute that must not be repeated.
    fn once<T>(
        &mut self,
        slot: &mut Option<T>,
        attribute: &str,
        value: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<()> {
        if slot.is_some() {
            return Err(Error::at(self.scanner.at, format!("{attribute} is given twice")));
        }
        *slot = Some(value(self)?);
        self.scanner.expect(b';')
    }

    /// Reads `("a" "b")`. pyAgrum leaves out the quotes, even around `[0;5[`.
    fn list(&mut self) -> Result<Vec<String>> {
        self.scanner.expect(b'(')?;
        let mut items = Vec::new();
        while self.scanner.look()?.is_some() && !self.at_end_of_list()? {
            if items.len() == MAX_STATES {
                return Err(too_many(self.scanner.at, MAX_STATES, "states"));
            }
            if self.scanner.peek() == Some(b'"') {
                let (at, label) = (self.scanner.at, self.string()?);
                if label.bytes().any(is_line_end) {
                    return Err(Error::at(at, "a quote is not closed on its line"));
                }
                items.push(label.replace("\\\"", "\"").replace("\\\\", "\\"));
                self.scanner.eat(b',')?;
                continue;
            }
            let start = self.scanner.at;
            while self.scanner.peek().is_some_and(|byte| !is_blank(byte))
                && !self.at_end_of_list()?
            {
                self.scanner.at += 1;
            }
            items.push(self.scanner.text[start..self.scanner.at].to_owned());
        }
        self.scanner.expect(b')')?;
        Ok(items)
    }

    /// Whether a parenthesis here ends the list, and is not part of a bare state.
    fn at_end_of_list(&self) -> Result<bool> {
        let mut ahead = self.scanner;
        ahead.at += 1;
        Ok(matches!(self.scanner.rest(), [b')', next, ..] if *next != b'%')
            && matches!(ahead.look()?, Some(b';' | b'}')))
    }

    /// Reads nested lists of numbers. No parenthesis may cut a row.
    fn data(&mut self, child: &str, width: usize) -> Result<Vec<f64>> {
        let scanner = &mut self.scanner;
        scanner.expect(b'(')?;
        let (mut numbers, mut depth) = (Vec::new(), 1_usize);
        while depth > 0 {
            match scanner.look()? {
                Some(b'(' | b')') if numbers.len() % width != 0 => {
                    let child = shown(child);
                    let message = format!("each row of {child} needs {width} numbers, one a state");
                    return Err(Error::at(scanner.at, message));
                }
                Some(byte @ (b'(' | b')')) => {
                    depth = if byte == b'(' { depth + 1 } else { depth - 1 };
                    scanner.at += 1;
                }
                _ => scanner.push_number(&mut numbers)?,
            }
        }
        Ok(numbers)
    }

    /// Hugin computes the table from the expressions in `model_data`, if there are any.
    /// The numbers saved beside them may be out of date.
    fn empty_model(&mut self, child: &str) -> Result<()> {
        let at = self.scanner.at;
        while matches!(self.scanner.look()?, Some(b'(' | b',' | b')')) {
            self.scanner.at += 1;
        }
        if self.scanner.eat(b';')? {
            return Ok(());
        }
        let message = format!(
            "the table of {} comes from Hugin expressions, which cannot be read; if its data is \
             up to date, remove its model_data",
            shown(child)
        );
        Err(Error::at(at, message))
    }

    fn skip_value(&mut self) -> Result<()> {
        let at = self.scanner.at;
        while !self.scanner.eat(b';')? {
            match self.scanner.peek() {
                None => return Err(Error::at(at, "this attribute does not end with \";\"")),
                Some(b'"') => _ = self.string()?,
                Some(_) => self.scanner.at += 1,
            }
        }
        Ok(())
    }

    /// Takes the string that starts here, with its escapes left in.
    fn string(&mut self) -> Result<&'a str> {
        let at = self.scanner.at;
        self.scanner.at += 1;
        let mut escaped = false;
        let text = self.scanner.take_while(|byte| {
            let inside = escaped || byte != b'"';
            escaped = !escaped && byte == b'\\';
            inside
        });
        if self.scanner.peek() != Some(b'"') {
            return Err(Error::at(at, "this quote is never closed"));
        }
        self.scanner.at += 1;
        Ok(text)
    }

    fn word(&mut self, what: &str) -> Result<&'a str> {
        self.scanner.look()?;
        match self.scanner.take_while(|byte| !is_blank(byte) && !b"(){}|=;%\"".contains(&byte)) {
            "" => Err(self.scanner.expected(what)),
            word => Ok(word),
        }
    }
}
