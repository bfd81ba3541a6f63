//! One row for each shape rule: `TYPE attributes | inputs | outputs | MACs`.
//!
//! An input is a shape (`2x3`, `u8:2x3`, `()`), a constant (`[1,2]`, `=4`, `{0.5,2}`) or `_` where it is left out.
//! An output is a shape as [`certain`] prints it, with its type unless that is `f32`. `! text` expects an error.

use opsplit_graph::{Attr, Bindings, Builder, Dialect, ElementType, Model, ValueId, infer};

use crate::{certain, fact};

const ONNX: &str = "
Conv strides=2,2 pads=1,1,1,1 | 1x3x9x9 8x3x3x3 8 | 1x8x5x5 | 5400
Conv group=4 dilations=2, | 2x4x10 8x1x3 | 2x8x6 | 288
Conv auto_pad=SAME_UPPER strides=2, | 1x1x7 1x1x3 | 1x1x4 | 12
Conv | 0x3x4x4 8x3x1x1 | 0x8x4x4 | 0
Conv | 1x4x9x9 8x3x3x3 | ! its input has 4 channels, but its filter takes 3
Conv strides=0,1 | 1x3x9x9 8x3x3x3 | ! its stride is 0
Conv | 1x3x2x2 8x3x3x3 | ! its window of 3 does not fit a size of 2
ConvInteger | u8:1x1x3x3 u8:2x1x2x2 | i32:1x2x2x2 | 32
QLinearConv | u8:1x1x3x3 () u8:() i8:2x1x2x2 () i8:() () u8:() | u8:1x2x2x2 | 32
ConvTranspose strides=2,2 group=2 output_padding=1,0 | 1x4x3x3 4x3x2x2 | 1x6x7x6 | 432
CausalConvWithState | 2x4x5 4x1x3 | 2x4x5 2x4x2 | 120
MaxPool kernel_shape=3, strides=2, ceil_mode=1 | 1x2x6 | 1x2x3 i64:1x2x3
AveragePool kernel_shape=2, strides=2, pads=0,1 ceil_mode=1 | 1x2x4 | 1x2x2
com.microsoft::QLinearGlobalAveragePool channels_last=1 | u8:1x5x5x3 () u8:() () u8:() | u8:1x1x1x3
MaxUnpool kernel_shape=2,2 strides=2,2 | 1x1x2x2 i64:1x1x2x2 | 1x1x4x4
MatMul | 5x1x2x3 4x3x7 | 5x4x2x7 | 840
MatMul | 3 2x3x7 | 2x7 | 42
MatMul | 2x3 4x5 | ! it cannot multiply [2, 3] by [4, 5]
Gemm transA=1 transB=1 | 3x2 5x3 5 | 2x5 | 30
com.microsoft::QGemm | u8:2x3 () u8:() i8:3x5 () i8:() | 2x5 | 30
com.microsoft::MatMulNBits K=64 N=8 | 2x3x64 u8:8x2x16 16 | 2x3x8 | 3072
com.microsoft::MatMulNBitsQkv K=64 Nq=8 Nkv=4 | 3x64 3x64 64 u8:8x2x16 16 _ u8:4x2x16 8 _ u8:4x2x16 8 | 3x8 3x4 3x4 3x64 | 3072
com.microsoft::MatMulNBitsMlp K=64 N=8 | 3x64 3x64 64 u8:8x2x16 16 _ u8:8x2x16 16 | 3x8 3x64 | 3072
com.microsoft::GatedRMSNorm | 2x3x8 4 2x3x8 | 2x3x8
com.microsoft::LinearAttentionGate | f16:2x3x4 4 4 f16:2x3x4 | f16:2x3x4 f16:2x3x4
Cast to=28 | 5 | f6:5
com.microsoft::FusedMatMul transB=1 transBatchA=1 | 2x6x3 6x5x3 | 6x2x5 | 180
com.microsoft::MoE k=2 | 5x16 5x4 4x32x16 _ 4x16x32 | 5x16 | 10240
GroupedMatMul | 6x4 3x4x5 i64:6x2 | 6x2x5 | 240
Einsum equation=bij,bjk->bik | 2x3x4 2x4x5 | 2x3x5 | 120
Einsum equation=...ji | 2x3x4 | 2x4x3 | 0
Einsum equation=ij,jk,kl->il | 2x3 3x4 4x5 | 2x5 | 64
LSTM | 7x2x3 2x20x3 2x20x5 | 7x2x2x5 2x2x5 2x2x5 | 4480
GRU layout=1 | 2x7x3 1x15x3 1x15x5 | 2x7x1x5 2x1x5 | 1680
Attention | 1x4x3x8 1x2x5x8 1x2x5x6 _ 1x2x2x8 1x2x2x6 | 1x4x3x6 1x2x7x8 1x2x7x6 1x4x3x7 | 1176
com.microsoft::Attention num_heads=2 | 1x3x8 8x24 24 _ 2x1x2x4x4 | 1x3x8 2x1x2x7x4 | 912
com.microsoft::MultiHeadAttention num_heads=2 | 1x3x2x3x4 | 1x3x8 | 144
com.microsoft::GroupQueryAttention num_heads=4 kv_num_heads=2 | 1x1x64 _ _ 1x2x32x8 1x2x32x8 i32:1 =10 | 1x1x32 1x2x32x8 1x2x32x8 | 640
com.microsoft::SkipLayerNormalization | 2x3x8 2x3x8 8 | 2x3x8 2x3x1 2x3x1 2x3x8
com.microsoft::EmbedLayerNormalization | i32:2x3 _ 100x8 16x8 _ 8 8 | 2x3x8 i32:2
com.microsoft::GatherBlockQuantized | u8:100x16 i64:2x3 f16:100x1 | f16:2x3x32
com.microsoft::BiasSplitGelu | 1x3x8 8 | 1x3x4
com.microsoft::QLinearConcat axis=1 | () u8:() u8:1x2 () u8:() u8:1x3 () u8:() | u8:1x5
com.microsoft.nchwc::ReorderOutput channels=3 channels_last=1 | 1x16x4x5 | 1x4x5x3
LayerNormalization axis=1 | f16:2x3x4 f16:3x4 | f16:2x3x4 2x1x1
Add | 2x1x4 3x1 | 2x3x4
Add | 0x4 1 | 0x4
Add | 2x3 4 | ! shapes [2, 3] and [4] do not broadcast
Less | 2x1 3 | bool:2x3
Where | bool:2x1 i64:3 i64:() | i64:2x3
Cast to=10 | 2 | f16:2
QuantizeLinear | 2x3 () i8:() | i8:2x3
DynamicQuantizeLinear | 4 | u8:4 () u8:()
Reshape | 9x32x4096x4096 [-1,4096,4096] | 288x4096x4096
Reshape | 2x3x4 [0,-1] | 2x12
Reshape | 2x0x4 [-1,4] | 0x4
Reshape allowzero=1 | 2x0 [0,7] | 0x7
Reshape | 2x3x4 i64:2 | ?x?
Reshape | 2x3 [4,-1] | ! it cannot reshape [2, 3] (6 elements) to [4, -1]
Reshape | 2x3 [-1,-1] | ! more than one -1
Expand | 3x1 [4294967296,4294967296,1,1] | ! overflows
Flatten axis=-1 | 2x3x4 | 6x4
Squeeze | 1x3x1 | 3
Squeeze | 1x3x1 [1] | ! it cannot squeeze axis 1
Squeeze | 1x3x1 i64:1 | *
Unsqueeze | 3x4 [-1,0] | 1x3x4x1
Transpose | 2x3x4 | 4x3x2
Transpose perm=0,0 | 2x3 | ! does not permute
Tile | 2x3 [2,0] | 4x0
Concat axis=-1 | 2x3 2x4 | 2x7
Concat axis=0 | 2x3 2x4 | ! it cannot join shapes [2, 3] and [2, 4]
Split axis=1 num_outputs=3 | 2x7 | 2x3 2x3 2x1
Split | 7 [3,3] | ! do not add up to 7
Slice | 10x10 [-3] [9223372036854775807] [1] | 10x3
Slice | 10 [-1] [-9223372036854775808] [0] [-3] | 4
Slice | 10x10 i64:1 i64:1 [0] | ?x10
Slice | 10 [0] [5] [0] [0] | ! its step is 0
Pad | 2x3 [1,-1] _ [1] | 2x3
Pad | 2 [-2,-1] | ! negative size
Gather axis=1 | 2x3x4 i64:5x6 | 2x5x6x4
Gather axis=3 | 2x3 i64:() | ! axis 3 is out of range for rank 2
GatherND batch_dims=1 | 2x3x4 i64:2x5x1 | 2x5x4
ReduceMean keepdims=0 | 2x3x4 [-1,0] | 3
ReduceSum | 2x3 | 1x1
ArgMax axis=1 | 2x3 | i64:2x1
TopK | 2x9 [4] | 2x4 i64:2x4
NonZero | 2x3 | i64:2x?
Compress axis=0 | 3x2 [1,0,1] | 2x2
Unique | 2x3 | ? i64:? i64:6 i64:?
NonMaxSuppression | 1x9x4 1x2x9 [3] | i64:?x3
Range | =10 =3 =-3 | i64:3
OneHot axis=0 | i64:2 =5 2 | 5x2
Resize | 1x1x5x7 _ {1,1,0.6,2} | 1x1x3x14
Resize axes=2,3 keep_aspect_ratio_policy=not_larger | 1x1x4x8 _ _ [2,2] | 1x1x1x2
DepthToSpace blocksize=2 | 1x8x3x3 | 1x2x6x6
GridSample | 1x3x4x4 1x5x6x2 | 1x3x5x6
RoiAlign output_height=2 output_width=3 | 1x8x9x9 5x4 i64:5 | 5x8x2x3
DFT onesided=1 | 1x16x1 | 1x9x2
STFT | 1x128x1 =8 16 | 1x15x9x2
ai.onnx.ml::TreeEnsembleClassifier classlabels_int64s=0,1,2 | 5x4 | i64:5 5x3
";

const TFLITE: &str = "
CONV_2D padding=SAME stride_h=2 stride_w=1 | 1x9x9x3 8x3x3x3 8 | 1x5x9x8 | 9720
CONV_2D padding=VALID dilation_h_factor=2 | 1x9x9x4 8x3x1x2 | 1x5x9x8 | 2160
DEPTHWISE_CONV_2D padding=VALID | 1x5x5x4 1x3x3x8 8 | 1x3x3x8 | 648
CONV_3D padding=VALID stride_d=2 | 1x5x4x4x2 3x1x1x2x6 | 1x2x4x4x6 | 1152
TRANSPOSE_CONV padding=SAME stride_h=2 stride_w=2 | [1,8,8,5] 5x3x3x2 1x4x4x2 | 1x8x8x5 | 1440
CUSTOM:Convolution2DTransposeBias padding=SAME stride_h=2 stride_w=2 | 1x4x4x2 5x2x2x2 5 | 1x8x8x5 | 640
AVERAGE_POOL_2D padding=VALID filter_height=2 filter_width=3 stride_h=2 stride_w=2 | 1x6x6x3 | 1x3x2x3
FULLY_CONNECTED | 2x3x4 5x6 | 4x5 | 120
FULLY_CONNECTED keep_num_dims=1 | 2x3x4 5x4 | 2x3x5 | 120
FULLY_CONNECTED | 2x5 5x4 | ! does not make rows of 4
BATCH_MATMUL adj_y=1 | 2x3x4 2x5x4 | 2x3x5 | 120
UNIDIRECTIONAL_SEQUENCE_LSTM | 2x3x4 5x4 5x4 5x4 5x4 5x5 5x5 5x5 5x5 | 2x3x5 | 1080
BIDIRECTIONAL_SEQUENCE_RNN merge_outputs=1 | 2x3x4 5x4 5x5 5 2x5 6x4 6x6 6 2x6 | 2x3x11 | 630
SVDF rank=2 | 2x4 6x4 6x7 | 2x3 | 132
RESHAPE new_shape=3,-1 | 2x6 | 3x4
RESHAPE new_shape=0, | 1x1 | ()
PACK axis=-1 | 2x3 2x3 | 2x3x2
UNPACK axis=1 | 2x2x3 | 2x3 2x3
SPLIT | =1 2x6 | 2x3 2x3
SPLIT_V | 2x6 [-1,2] =1 | 2x4 2x2
SLICE | 4x6 [1,2] [2,-1] | 2x4
SLICE | 4x6 i32:2 [2,3] | 2x3
STRIDED_SLICE ellipsis_mask=1 shrink_axis_mask=2 new_axis_mask=4 | 2x3x4 [0,-1,0] [0,0,0] [1,1,1] | 2x3x1
STRIDED_SLICE begin_mask=1 end_mask=1 | 5x2 [0] [0] [-2] | 3x2
PAD | 2x3 [1,0,2,2] | 3x7
GATHER axis=1 batch_dims=1 | 2x5x3 i32:2x4 | 2x4x3
EMBEDDING_LOOKUP | i32:7 100x8 | 7x8
MEAN keep_dims=1 | 1x4x4x3 [1,2] | 1x1x1x3
SELECT | bool:2 2x3 2x3 | 2x3
WHERE | bool:2x3 | i64:?x2
RESIZE_BILINEAR | 1x4x4x3 [8,6] | 1x8x6x3
SPACE_TO_BATCH_ND | 1x5x4x3 [2,2] [1,0,0,0] | 4x3x2x3
BATCH_TO_SPACE_ND | 4x3x2x3 [2,2] [1,0,0,0] | 1x5x4x3
RFFT2D | 5x1x400 [1,512] | c64:5x1x257
SEGMENT_SUM | 3x2 [0,0,4] | 5x2
CUSTOM:TFLite_Detection_PostProcess max_detections=10 | 1x99x4 1x99x3 99x4 | 1x10x4 1x10 1x10 1
CUSTOM:TransformTensorBilinear output_height=4 output_width=5 | 1x9x9x3 1x4x4 | 1x4x5x3
STABLEHLO_DOT_GENERAL lhs_batching_dimensions=1, rhs_batching_dimensions=0, lhs_contracting_dimensions=2, rhs_contracting_dimensions=2, | 3x2x4 2x5x4 | 2x3x5 | 120
STABLEHLO_CONVOLUTION input_batch_dimension=0 input_feature_dimension=2 input_spatial_dimensions=1, kernel_spatial_dimensions=0, kernel_input_feature_dimension=1 kernel_output_feature_dimension=2 output_batch_dimension=0 output_feature_dimension=1 output_spatial_dimensions=2, window_strides=2, padding=1,1 | 1x8x4 3x4x6 | 1x6x4 | 288
STABLEHLO_REDUCE_WINDOW window_dimensions=1,3 window_strides=1,2 | 2x7 () | 2x3
STABLEHLO_REDUCE dimensions=0, | 2x7 i32:2x7 () i32:() | 7 i32:7
STABLEHLO_GATHER offset_dims=1, collapsed_slice_dims=0, index_vector_dim=1 slice_sizes=1,8 | 100x8 i32:5x1 | 5x8
STABLEHLO_PAD edge_padding_low=1, edge_padding_high=0, interior_padding=2, | 3 () | 8
STABLEHLO_SLICE start_indices=1, limit_indices=8, strides=3, | 9 | 3
";

fn list<T: std::str::FromStr>(text: &str, separator: char) -> Vec<T> {
    text.split([separator, '[', ']', '{', '}']).filter_map(|number| number.parse().ok()).collect()
}

fn input(b: &mut Builder, text: &str) -> Option<ValueId> {
    Some(match text.as_bytes()[0] {
        b'_' => return None,
        b'[' => b.ints(&list(text, ',')),
        b'=' => b.int(text[1..].parse().unwrap()),
        b'{' => b.floats(&[list::<f32>(text, ',').len() as u64], &list(text, ',')),
        _ => {
            let (element, dims) = text.split_once(':').unwrap_or(("f32", text));
            b.input("input", element.parse().unwrap(), &list(dims, 'x'))
        }
    })
}

fn attribute(text: &str) -> Attr {
    match (text.parse(), list(text, ',')) {
        (Ok(value), _) => Attr::Int(value),
        (_, values) if !values.is_empty() => Attr::Ints(values),
        _ => Attr::Text(text.into()),
    }
}

fn columns(row: &str) -> Vec<&str> {
    row.split('|').map(str::trim).collect()
}

pub fn rows() -> impl Iterator<Item = (Dialect, &'static str)> {
    let tables = [(Dialect::Onnx, ONNX), (Dialect::Tflite, TFLITE)];
    tables.into_iter().flat_map(|(dialect, table)| table.trim().lines().map(move |row| (dialect, row)))
}

pub fn model(dialect: Dialect, row: &str) -> Model {
    let columns = columns(row);
    let mut b = Builder::new(dialect);
    let inputs = columns[1].split(' ').map(|text| input(&mut b, text)).collect();
    let mut words = columns[0].split(' ');
    let mut op = b.op(words.next().unwrap(), &[]).edit(|op| op.inputs = inputs);
    for (name, value) in words.filter_map(|word| word.split_once('=')) {
        op = op.attr(name, attribute(value));
    }
    let is_error = columns[2].starts_with('!');
    let outputs = op.outputs(if is_error { 1 } else { columns[2].split(' ').count() });
    b.finish(&outputs)
}

/// What is wrong with a row, if anything.
fn complaint(dialect: Dialect, row: &str) -> Option<String> {
    let (model, columns) = (model(dialect, row), columns(row));
    let analysis = match (infer(&model, &Bindings::default()), columns[2].strip_prefix("! ")) {
        (Err(error), Some(expected)) if error.to_string().contains(expected) => return None,
        (Err(error), _) => return Some(error.to_string()),
        (Ok(analysis), _) => analysis,
    };
    let show = |&value: &ValueId| match fact(&analysis, value).element {
        ElementType::F32 => certain(&analysis, value),
        element => format!("{element}:{}", certain(&analysis, value)),
    };
    let main = &analysis.instances[analysis.main];
    let outputs = model.functions[main.function].outputs.iter().map(show).collect::<Vec<_>>().join(" ");
    let matrices = main.views(&model).flat_map(|op| op.matrices());
    let macs: u64 = matrices.map(|matrix| matrix.count * matrix.m * matrix.n * matrix.k).sum();
    let is_stated = outputs.contains(['?', '*']) != analysis.assumptions.is_empty();
    let is_right = outputs == columns[2] && macs.to_string() == *columns.get(3).unwrap_or(&"0") && is_stated;
    (!is_right).then(|| format!("{outputs} | {macs}, with {} assumptions", analysis.assumptions.len()))
}

#[test]
fn every_row_holds() {
    let failures =
        rows().filter_map(|(dialect, row)| Some(format!("{row}\n    got {}", complaint(dialect, row)?)));
    let failures: Vec<_> = failures.collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
