//! The syntax tree of a rule's condition.

use opsplit_graph::ElementType;
use strum::{Display, EnumString, VariantNames};

/// Something that holds of an op, or does not.
#[derive(Clone, Debug, PartialEq)]
pub enum Test {
    /// `input[1].constant`
    Is(Operand, Flag),
    /// `has input[2]`, `has attr.axis`
    Has(Term),
    Compare(Expr, Relation, Expr),
    /// `input.type in [f32, f16]`
    Among(Expr, Vec<Expr>),
    /// `version in 7..21`, both ends included.
    Between(Expr, Expr, Expr),
    Not(Box<Test>),
    All(Vec<Test>),
    Any(Vec<Test>),
    If(Box<Test>, Box<Test>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    Number(f64),
    Numbers(Vec<f64>),
    Text(String),
    Type(ElementType),
    Quantized(Granularity),
    Term(Term, Part),
    Arithmetic(Box<Expr>, Operator, Box<Expr>),
}

/// Something to read from the op.
#[derive(Clone, Debug, PartialEq)]
pub enum Term {
    Op(OpProperty),
    Attr(String),
    /// The tensor itself, to tell whether two operands are the same one.
    Tensor(Operand),
    Of(Operand, Property),
}

/// Which elements of a list. Negative positions count from the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Whole,
    At(i32),
    /// Up to, but without, the second position.
    Slice(Option<i32>, Option<i32>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    pub side: Side,
    /// `None` stands for each operand of that side in turn.
    pub index: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Side {
    Input,
    Output,
    /// Inputs and outputs alike.
    Tensor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum OpProperty {
    Version,
    Inputs,
    Outputs,
    /// Inputs that are present and not [`Flag::Stored`].
    RuntimeInputs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Property {
    Type,
    Rank,
    Shape,
    Elements,
    Bytes,
    Quantization,
    ZeroPoint,
    Values,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Flag {
    /// Computable from the file's constants.
    Constant,
    /// Held in the file, as it is or as 16-bit floats that one op widens.
    Stored,
    /// Its shape is known for certain before the model runs.
    Static,
    /// The file leaves one of its sizes open.
    Free,
    /// LiteRT has its elements while it prepares the graph.
    Prepared,
}

/// How many scales a quantised tensor has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Granularity {
    None,
    PerTensor,
    PerAxis,
    Blockwise,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString)]
pub enum Relation {
    #[strum(serialize = "==")]
    Equal,
    #[strum(serialize = "!=")]
    Unequal,
    #[strum(serialize = "<")]
    Less,
    #[strum(serialize = "<=")]
    AtMost,
    #[strum(serialize = ">")]
    Greater,
    #[strum(serialize = ">=")]
    AtLeast,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString)]
pub enum Operator {
    #[strum(serialize = "+")]
    Add,
    #[strum(serialize = "-")]
    Subtract,
    #[strum(serialize = "*")]
    Multiply,
    #[strum(serialize = "/")]
    Divide,
    #[strum(serialize = "%")]
    Remainder,
}
