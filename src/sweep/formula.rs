//! A user's formula for what a system costs.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use exmex::{Express, FlatEx};
use opsplit_targets::unknown;
use regex_lite::Regex;

use crate::Error;

const LONGEST: usize = 2000;
const FUNCTIONS: [&str; 11] =
    ["min", "max", "sqrt", "exp", "ln", "log2", "log10", "ceil", "floor", "round", "abs"];

/// Arithmetic on `accelerators` and on a system's figures, named as `--set` names them.
#[derive(Clone, Debug)]
pub struct Formula {
    text: String,
    expression: Arc<FlatEx<f64>>,
}

impl Formula {
    pub(super) fn variables(&self) -> impl Iterator<Item = &str> {
        self.expression.var_names().iter().map(String::as_str)
    }

    /// Takes a value for each of [`Self::variables`].
    pub(super) fn evaluate(&self, values: &[f64]) -> Option<f64> {
        self.expression.eval(values).ok().filter(|cost| cost.is_finite())
    }
}

impl FromStr for Formula {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        if text.len() > LONGEST {
            return Err(Error::Study(format!("a cost formula has at most {LONGEST} characters")));
        }
        let expression =
            respell(text).and_then(|text| FlatEx::parse(&text).map_err(|error| error.to_string()));
        let failure =
            |cause| Error::Study(format!("cannot read the cost formula `{}`: {cause}", text.trim()));
        Ok(Self { text: text.trim().to_owned(), expression: Arc::new(expression.map_err(failure)?) })
    }
}

impl fmt::Display for Formula {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// In exmex's spelling, which has braces around a name with dots, no `1e9`, a `-x^2` that is positive, and
/// `a max b`, since its commas do not nest.
fn respell(text: &str) -> Result<String, String> {
    let words =
        r"\{[^}]*\}|(?<number>[\d.][\d._]*([eE][+-]?\d+)?)|(?<name>[a-zA-Z_][\w.]*)(?<call>\s*\()?|\*\*|\S";
    let words = Regex::new(words).expect("the pattern is valid");
    let mut spelled = String::new();
    // For each open bracket, the operator that its commas stand for.
    let mut open = Vec::new();
    for word in words.captures_iter(&text.replace(char::is_whitespace, " ")) {
        let (before, text) = (spelled.trim_end().chars().last(), &word[0]);
        let is_operand =
            word.name("name").is_some() || word.name("number").is_some() || text.starts_with('{');
        if is_operand && before.is_some_and(|last| last.is_ascii_digit() || ")}".contains(last)) {
            return Err(format!("an operator is missing before `{text}`; figures have no units here"));
        }
        spelled += &match (text, before) {
            _ if word.name("number").is_some() => {
                let number = text.replace('_', "").parse().ok().filter(|number: &f64| number.is_finite());
                number.ok_or(format!("`{text}` is not a number"))?.to_string()
            }
            ("(", _) => {
                open.push(None);
                text.to_owned()
            }
            _ if word.name("call").is_some() => {
                let name = FUNCTIONS.into_iter().find(|name| name.eq_ignore_ascii_case(&word["name"]));
                let name = name.ok_or_else(|| unknown("function", &word["name"], FUNCTIONS))?;
                let joiner = Some(name).filter(|name| ["min", "max"].contains(name));
                open.push(joiner);
                joiner.map_or(format!("{name}("), |_| "((".to_owned())
            }
            (",", _) => match open.last() {
                Some(Some(joiner)) => format!("){joiner}("),
                _ => return Err("only `min` and `max` take commas; a decimal has a point".to_owned()),
            },
            (")", _) => open.pop().ok_or("a bracket has no partner")?.map_or(")", |_| "))").to_owned(),
            _ if word.name("name").is_some() => format!("{{{text}}}"),
            ("{" | "}", _) => return Err("a brace has no partner".to_owned()),
            ("**", _) => "^".to_owned(),
            ("-", None | Some('(')) => "0-".to_owned(),
            ("-", Some('+' | '-' | '*' | '/' | '^')) => {
                return Err("put a negative term in brackets".to_owned());
            }
            ("+" | "-" | "*" | "/" | "^", _) => text.to_owned(),
            _ if text.starts_with('{') => text.to_owned(),
            _ => return Err(format!("`{text}` is no operator; a key with such a sign goes in braces")),
        };
    }
    Ok(spelled)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_follow_the_usual_rules() {
        let cases = [
            ("a.x + 2 * b.y ^ 2", 21.0),
            ("10 - a.x - b.y + 1", 5.0),
            ("36 / a.x / b.y * 2", 8.0),
            ("-a.x^2 + 1", -8.0),
            ("a.x\u{a0}** 2\n\t* 1e-1 * 1_000", 900.0),
            ("{npu-1.cores} + max_partitions + e", 9.0),
            ("2 * max(a.x, 4) + 1", 9.0),
            ("max(1 + 1, a.x - 2) * 2", 4.0),
            ("max(min(a.x, 1), 2) + 1", 3.0),
            ("min(2, max(a.x, 1)) + 1", 3.0),
            ("max(1, -a.x^2, 2)", 2.0),
            ("SQRT(Max(a.x, 16)) * 2 + 1", 9.0),
            ("(min(a.x, 2) + 1) * log2(8)", 9.0),
        ];
        for (text, expected) in cases {
            let formula: Formula = text.parse().unwrap_or_else(|error| panic!("{error}"));
            let value = formula.evaluate(&vec![3.0; formula.variables().count()]).unwrap();
            assert!((value - expected).abs() < 1e-9, "{text} is {value}");
        }
    }

    #[test]
    fn no_text_panics() {
        let words =
            ["a.b", "1", "2e3", "max(", "sqrt(", "(", ")", ",", "-", "*", "^", "{", "}", "µ", " ", "."];
        let mut rng = fastrand::Rng::with_seed(1);
        let read = (0..2000).filter_map(|_| {
            let text: String = (0..rng.usize(..8)).map(|_| rng.choice(words).unwrap()).collect();
            let formula = text.parse::<Formula>().ok()?;
            formula.evaluate(&vec![1.0; formula.variables().count()])
        });
        assert!(read.count() > 20);
        for text in ["", "1,5", "a.b / 1GB", "2 a.b", "a.b +", "(1", "cube(2)", "2 * -a.b ^ 2", "max(1,)"] {
            assert!(text.parse::<Formula>().is_err(), "{text}");
        }
    }
}
