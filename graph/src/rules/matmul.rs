//! Matrix products.

use std::collections::BTreeMap;

use super::{Fault, Node, Outcome, agree, at_least, broadcast, divide, ensure, exactly, joined, split_last};
use crate::ElementType;
use crate::dim::{Dim, Shape, show};

/// The type of a product, which for ONNX's integer ops is not that of its operands.
pub(super) fn result_element(n: &Node) -> Outcome<ElementType> {
    let zero_point = |index| n.input(index).map(|zero_point| zero_point.element);
    let element = match n.name() {
        "MatMulInteger" | "MatMulInteger16" | "ConvInteger" => Some(ElementType::I32),
        "QLinearConv" | "QLinearMatMul" => zero_point(7),
        "QGemm" => zero_point(8).or(Some(ElementType::F32)),
        "MatMulIntegerToFloat" => Some(n.required(2)?.element),
        "GemmFloat8" => n.type_attr("dtype").or(Some(ElementType::F32)),
        _ => None,
    };
    element.map_or_else(|| Ok(n.data(0)?.element), Ok)
}

fn contracted(n: &Node, left: Dim, right: Dim) -> Outcome<Dim> {
    let (a, b) = (n.shape(0)?, n.shape(1)?);
    let mismatch =
        || format!("it cannot multiply {} by {}: {left} does not match {right}", show(&a), show(&b));
    agree(left, right).ok_or_else(|| Fault::Broken(mismatch()))
}

/// Splits an operand into batch sizes, rows and columns, after the transposes that its attributes ask for.
fn matrices(n: &Node, nth: usize) -> Outcome<(Shape, [Dim; 2])> {
    let [transposes, adjoint, batch_inside] =
        [["transA", "adj_x", "transBatchA"], ["transB", "adj_y", "transBatchB"]][nth]
            .map(|name| n.flag(name));
    let mut shape = at_least(n.shape(nth)?, 1)?;
    if let [length] = shape[..] {
        return Ok((Shape::new(), if nth == 0 { [Dim::ONE, length] } else { [length, Dim::ONE] }));
    }
    let batch_rank = shape.len() - 2;
    if batch_inside {
        shape[..=batch_rank].rotate_left(1);
    }
    if transposes || adjoint {
        shape.swap(batch_rank, batch_rank + 1);
    }
    Ok((shape[..batch_rank].into(), exactly(&shape[batch_rank..])?))
}

pub fn matmul(n: &mut Node) -> Outcome {
    let ((left_batch, [rows, left]), (right_batch, [right, columns])) = (matrices(n, 0)?, matrices(n, 1)?);
    let inner = contracted(n, left, right)?;
    let mut shape = broadcast(&left_batch, &right_batch)?;
    let batch = Dim::product(&shape);
    // One right-hand matrix for the whole batch makes it a single, taller product.
    if Dim::product(&right_batch).size == 1 {
        n.product(Dim::ONE, batch * rows, columns, inner);
    } else {
        n.product(batch, rows, columns, inner);
    }
    shape.extend((n.data(0)?.rank() > 1).then_some(rows));
    shape.extend((n.data(1)?.rank() > 1).then_some(columns));
    n.typed(result_element(n)?, &shape)
}

pub fn fully_connected(n: &mut Node) -> Outcome {
    if n.is_onnx() {
        // Before opset 7, inputs of a higher rank are flattened.
        let input = at_least(n.shape(0)?, 1)?;
        if input.len() > 2 && n.op().version < 7 {
            let (_, [right, columns]) = matrices(n, 1)?;
            return dense(n, &input[..1], columns, contracted(n, Dim::product(&input[1..]), right)?);
        }
        return matmul(n);
    }
    let (input, [units, depth]) = (n.shape(0)?, n.dims(1)?);
    if n.flag("keep_num_dims") {
        let (outer, last) = split_last(&input)?;
        return dense(n, outer, units, contracted(n, last, depth)?);
    }
    let rows = divide(Dim::product(&input), depth)
        .map_err(|_| Fault::Unfit(format!("its input {} does not make rows of {depth}", show(&input))))?;
    // With shuffled weights, a second output is a workspace for the input.
    n.set(1, ElementType::U8, &input);
    dense(n, &[rows], units, depth)
}

fn dense(n: &mut Node, outer: &[Dim], columns: Dim, inner: Dim) -> Outcome {
    n.product(Dim::ONE, Dim::product(outer), columns, inner);
    n.result(&joined([outer, &[columns]]))
}

/// The weights are packed into bytes, so their sizes come as attributes.
pub fn packed(n: &mut Node) -> Outcome {
    let input = n.shape(0)?;
    let (outer, last) = split_last(&input)?;
    let (mut columns, mut inner) = (n.count("N")?, n.count("K")?);
    if n.attr_int("transB") == Some(0) {
        (columns, inner) = (inner, columns);
    }
    dense(n, outer, columns, contracted(n, last, inner)?)
}

/// Several packed products of one input: a query, a key and a value, or the two that a gate then multiplies.
/// The last output is the input plus its residual.
pub fn packed_projections(n: &mut Node) -> Outcome {
    let (element, input) = (n.data(0)?.element, n.shape(0)?);
    let (outer, last) = split_last(&input)?;
    let inner = n.count("K")?;
    let inner = contracted(n, last, inner)?;
    let (widths, results): (&[_], _) =
        if n.name() == "MatMulNBitsQkv" { (&["Nq", "Nkv", "Nkv"], 3) } else { (&["N", "N"], 1) };
    for (output, width) in widths.iter().enumerate() {
        let columns = n.count(width)?;
        n.product(Dim::ONE, Dim::product(outer), columns, inner);
        if output < results {
            n.set(output, element, &joined([outer, &[columns]]));
        }
    }
    n.set(results, element, &input);
    Ok(())
}

pub fn distance(n: &mut Node) -> Outcome {
    let ([rows, left], [columns, right]) = (n.dims(0)?, n.dims(1)?);
    dense(n, &[rows], columns, contracted(n, left, right)?)
}

/// Notes `rows` products with the weights of `groups` groups, as equal batches for the most groups that divide them.
fn routed_product(n: &mut Node, groups: Dim, rows: Dim, columns: Dim, inner: Dim) {
    const MAX_GROUPS: i64 = 4096;
    let used = (1..=groups.size.min(rows.size).min(MAX_GROUPS))
        .rev()
        .find(|used| rows.size % used == 0)
        .unwrap_or(1);
    n.product(used.into(), rows.over(used), columns, inner);
}

pub fn grouped(n: &mut Node) -> Outcome {
    let ([tokens, left], [groups, ..], [_, picks]) = (n.dims(0)?, n.dims::<3>(1)?, n.dims(2)?);
    let (_, [right, columns]) = matrices(n, 1)?;
    routed_product(n, groups, tokens * picks, columns, contracted(n, left, right)?);
    n.result(&[tokens, picks, columns])
}

pub fn experts(n: &mut Node) -> Outcome {
    let input = n.shape(0)?;
    let (outer, hidden) = split_last(&input)?;
    let rows = Dim::product(outer) * n.attr_int("k").unwrap_or(1);
    let bits = if n.name() == "QMoE" { n.attr_int("expert_weight_bits").unwrap_or(4) } else { 8 };
    // The layers up, down and, if gated apart, up again. Versions differ in the order of each one's axes.
    for layer in [2, 4, 6] {
        let Some(weights) = n.operand(layer) else { continue };
        let [experts, a, b] = exactly(&weights.shape())?;
        let width = (a * b * 8).over(bits).over(hidden);
        let (columns, inner) = if layer == 4 { (hidden, width) } else { (width, hidden) };
        routed_product(n, experts, rows, columns, inner);
    }
    n.result(&input)
}

/// A letter of an einsum equation, or an axis under its ellipsis, counted from the last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Label {
    Ellipsis(std::cmp::Reverse<usize>),
    Letter(char),
}

fn labels(term: &str, ellipsis_rank: usize) -> Vec<Label> {
    let letters =
        |text: &str| text.chars().filter(char::is_ascii_alphabetic).map(Label::Letter).collect::<Vec<_>>();
    let Some((before, after)) = term.split_once("...") else { return letters(term) };
    let hidden = (0..ellipsis_rank).rev().map(|axis| Label::Ellipsis(std::cmp::Reverse(axis))).collect();
    [letters(before), hidden, letters(after)].concat()
}

pub fn einsum(n: &mut Node) -> Outcome {
    let equation = n.attr_text("equation").unwrap_or_default();
    let (left, right) =
        equation.split_once("->").map_or((equation, None), |(left, right)| (left, Some(right)));
    let mut sizes = BTreeMap::<Label, Dim>::new();
    let mut uses = BTreeMap::<Label, usize>::new();
    let mut terms = Vec::new();
    for (nth, term) in left.split(',').enumerate() {
        let shape = n.shape(nth)?;
        let term = labels(term, shape.len().saturating_sub(labels(term, 0).len()));
        ensure!(term.len() == shape.len(), "`{equation}` does not fit an input of shape {}", show(&shape));
        for (&label, &dim) in term.iter().zip(&shape) {
            let size = sizes.entry(label).or_insert(dim);
            *size = broadcast(&[*size], &[dim])?[0];
            *uses.entry(label).or_default() += 1;
        }
        terms.push(term);
    }
    let is_hidden = |label: &Label| matches!(label, Label::Ellipsis(_));
    let output = match right {
        Some(term) => labels(term, sizes.keys().filter(|label| is_hidden(label)).count()),
        None => sizes.keys().copied().filter(|label| is_hidden(label) || uses[label] == 1).collect(),
    };
    ensure!(
        output.iter().all(|label| sizes.contains_key(label)),
        "`{equation}` has an output that no input has"
    );

    // Operands are contracted from left to right.
    let mut so_far = terms[0].clone();
    so_far.iter().for_each(|label| *uses.entry(*label).or_default() -= 1);
    for term in &terms[1..] {
        term.iter().for_each(|label| *uses.entry(*label).or_default() -= 1);
        let is_kept = |label: &Label| output.contains(label) || uses[label] > 0;
        let role = |label: &Label| (so_far.contains(label), term.contains(label), is_kept(label));
        let size = |wanted| {
            sizes.iter().filter(|(label, _)| role(label) == wanted).fold(Dim::ONE, |a, (_, &b)| a * b)
        };
        let roles = [(true, true, true), (true, false, true), (false, true, true), (true, true, false)];
        if sizes.keys().any(|label| role(label) == roles[3]) {
            let [count, rows, columns, inner] = roles.map(size);
            n.product(count, rows, columns, inner);
        }
        so_far = sizes.keys().copied().filter(|label| roles[..3].contains(&role(label))).collect();
    }
    n.result(&output.iter().map(|label| sizes[label]).collect::<Shape>())
}
