//! The op table: one row for each neutral kind.
//!
//! A row gives the kind, its [`Class`], the simple vector operations that it spends on an element, its shape
//! rule, how many leading inputs are data (the rest are settings such as shapes, axes and scales), and its
//! names. A name whose data sits elsewhere lists the positions: `QLinearConv(0,3,8)`, or `(2,5,..)` to go on at
//! that step. `ms:`, `nchwc:` and `ml:` stand for the domains `com.microsoft`, `com.microsoft.nchwc` and
//! `ai.onnx.ml`, and `hlo.` for `stablehlo.`.

use super::{ALL, Class, Row};
use crate::rules::{
    attention, classical, convert, elementwise, generate, hlo, image, index, join, layout, matmul, misc,
    recurrent, reduce, sequence, signal, slice, stablehlo, window,
};

macro_rules! op_table {
    ($($kind:ident: $class:ident $effort:literal, $rule:path, $data:expr
       $(, tflite $tflite:literal)? $(, onnx $onnx:literal)? $(, stablehlo $stablehlo:literal)?;)*) => {
        /// What an op computes, whichever format spells it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[derive(strum::Display, strum::EnumString, strum::IntoStaticStr, strum::VariantArray, strum::VariantNames)]
        #[strum(serialize_all = "snake_case", ascii_case_insensitive)]
        pub enum OpKind {
            $($kind,)*
        }

        pub(super) static ROWS: &[Row] = &[$(Row {
            class: Class::$class,
            effort: $effort,
            rule: $rule,
            data_inputs: $data,
            names: [concat!($($tflite)?), concat!($($onnx)?), concat!($($stablehlo)?)],
        },)*];
    };
}

op_table! {
    Unknown: Unknown 1, misc::unknown, ALL;

    // Convolutions and matrix products
    Conv: Conv 0, window::conv, 3, tflite "CONV_2D CONV_3D",
        onnx "Conv ConvInteger(0,1) QLinearConv(0,3,8) DeformConv(0,1,3,2,4) ms:FusedConv(0,1,2,3) ms:NhwcConv
              ms:NhwcFusedConv(0,1,2,3) nchwc:Conv(0,1,2,3) ms:QLinearConv(0,3,8)";
    DepthwiseConv: Depthwise 0, window::conv, 3, tflite "DEPTHWISE_CONV_2D";
    ConvTranspose: Conv 0, window::conv_transpose, 3,
        tflite "TRANSPOSE_CONV(2,1,3) CONV_3D_TRANSPOSE(2,1,3) CUSTOM:Convolution2DTransposeBias",
        onnx "ConvTranspose";
    ConvGeneral: Conv 0, hlo::convolution, 2, tflite "STABLEHLO_CONVOLUTION", stablehlo "hlo.convolution";
    CausalConv: Depthwise 0, window::causal_conv, ALL, onnx "CausalConvWithState ms:CausalConvWithState";
    Matmul: MatMul 0, matmul::matmul, 2, tflite "BATCH_MATMUL",
        onnx "MatMul MatMulInteger QLinearMatMul(0,3) ms:FusedMatMul ms:FusedMatMulActivation ms:TransposeMatMul
              ms:MatMulInteger16 ms:MatMulIntegerToFloat(0,1,6) ms:DynamicQuantizeMatMul(0,1,4)
              ms:GemmFastGelu(0,1,2)", stablehlo "hlo.dot";
    FullyConnected: MatMul 0, matmul::fully_connected, 3, tflite "FULLY_CONNECTED",
        onnx "Gemm ms:FusedGemm ms:GemmFloat8 ms:QGemm(0,3,6)";
    PackedMatmul: MatMul 0, matmul::packed, 2, onnx "ms:MatMulNBits(0,1,5) ms:MatMulBnb4";
    PackedProjections: MatMul 4, matmul::packed_projections, ALL,
        onnx "ms:MatMulNBitsQkv(0,3,6,9,1) ms:MatMulNBitsMlp(0,3,6,1)";
    GroupedMatmul: MatMul 0, matmul::grouped, ALL, onnx "GroupedMatMul";
    DotGeneral: MatMul 0, hlo::dot_general, 2, tflite "STABLEHLO_DOT_GENERAL", stablehlo "hlo.dot_general";
    RaggedDot: MatMul 0, stablehlo::ragged_dot, 2, stablehlo "chlo.ragged_dot";
    Einsum: MatMul 0, matmul::einsum, ALL, onnx "Einsum";
    MixtureOfExperts: MatMul 10, matmul::experts, ALL, onnx "ms:MoE ms:QMoE(0,1,2,4,5,7,8,10)";
    Distance: MatMul 4, matmul::distance, 2, onnx "ms:CDist";

    // Recurrent layers and attention
    Lstm: Recurrent 12, recurrent::lstm, ALL,
        tflite "LSTM UNIDIRECTIONAL_SEQUENCE_LSTM BIDIRECTIONAL_SEQUENCE_LSTM",
        onnx "LSTM ms:DynamicQuantizeLSTM(0,1,2,3,4,5,6,7)";
    Gru: Recurrent 12, recurrent::onnx, ALL, onnx "GRU";
    Rnn: Recurrent 10, recurrent::rnn, ALL,
        tflite "RNN UNIDIRECTIONAL_SEQUENCE_RNN BIDIRECTIONAL_SEQUENCE_RNN", onnx "RNN";
    Svdf: Recurrent 1, recurrent::svdf, ALL, tflite "SVDF";
    LinearAttention: Recurrent 2, attention::linear, ALL, onnx "LinearAttention ms:LinearAttention";
    Attention: Attention 12, attention::attention, ALL, onnx "Attention ai.onnx.preview::FlexAttention";
    ProjectedAttention: Attention 12, attention::projected, ALL, onnx "ms:Attention ms:QAttention(0,1,2,5,8)";
    MultiHeadAttention: Attention 12, attention::multi_head, ALL,
        onnx "ms:MultiHeadAttention ms:DecoderMaskedMultiHeadAttention";
    GroupQueryAttention: Attention 12, attention::group_query, ALL, onnx "ms:GroupQueryAttention";
    RotaryEmbedding: Elementwise 3, elementwise::same, ALL,
        onnx "RotaryEmbedding ms:RotaryEmbedding ms:MRotaryEmbedding";
    RelativePositionBias: Move 0, attention::position_bias, 1, onnx "ms:RelativePositionBias";

    // Arithmetic
    Add: Elementwise 1, elementwise::broadcast, ALL, tflite "ADD ADD_N STABLEHLO_ADD",
        onnx "Add Sum ms:BiasAdd ms:QLinearAdd(0,3)", stablehlo "hlo.add chlo.broadcast_add";
    Sub: Elementwise 1, elementwise::broadcast, 2, tflite "SUB STABLEHLO_SUBTRACT", onnx "Sub",
        stablehlo "hlo.subtract chlo.broadcast_subtract";
    Mul: Elementwise 1, elementwise::broadcast, 2, tflite "MUL STABLEHLO_MULTIPLY",
        onnx "Mul ms:QLinearMul(0,3) ms:MulInteger(0,2) ms:ComplexMul ms:ComplexMulConj",
        stablehlo "hlo.multiply chlo.broadcast_multiply";
    Div: Elementwise 4, elementwise::broadcast, 2, tflite "DIV STABLEHLO_DIVIDE", onnx "Div",
        stablehlo "hlo.divide chlo.broadcast_divide";
    FloorDiv: Elementwise 5, elementwise::broadcast, 2, tflite "FLOOR_DIV";
    Mod: Elementwise 6, elementwise::broadcast, 2, tflite "FLOOR_MOD STABLEHLO_REMAINDER", onnx "Mod",
        stablehlo "hlo.remainder";
    Pow: Elementwise 16, elementwise::broadcast, 2, tflite "POW STABLEHLO_POWER", onnx "Pow",
        stablehlo "hlo.power";
    Max: Elementwise 1, elementwise::broadcast, ALL, tflite "MAXIMUM STABLEHLO_MAXIMUM", onnx "Max",
        stablehlo "hlo.maximum chlo.broadcast_maximum";
    Min: Elementwise 1, elementwise::broadcast, ALL, tflite "MINIMUM STABLEHLO_MINIMUM", onnx "Min",
        stablehlo "hlo.minimum chlo.broadcast_minimum";
    Average: Elementwise 2, elementwise::broadcast, ALL, onnx "Mean";
    SquaredDifference: Elementwise 2, elementwise::broadcast, 2, tflite "SQUARED_DIFFERENCE";
    Atan2: Elementwise 16, elementwise::broadcast, 2, tflite "ATAN2", stablehlo "hlo.atan2";
    Affine: Elementwise 2, elementwise::same, 1, onnx "Affine Scale ImageScaler";
    Abs: Elementwise 1, elementwise::unary, 1, tflite "ABS STABLEHLO_ABS", onnx "Abs", stablehlo "hlo.abs";
    Neg: Elementwise 1, elementwise::unary, 1, tflite "NEG STABLEHLO_NEGATE", onnx "Neg",
        stablehlo "hlo.negate";
    Sign: Elementwise 2, elementwise::unary, 1, tflite "SIGN", onnx "Sign", stablehlo "hlo.sign";
    Floor: Elementwise 1, elementwise::unary, 1, tflite "FLOOR STABLEHLO_FLOOR", onnx "Floor",
        stablehlo "hlo.floor";
    Ceil: Elementwise 1, elementwise::unary, 1, tflite "CEIL", onnx "Ceil", stablehlo "hlo.ceil";
    Round: Elementwise 1, elementwise::unary, 1, tflite "ROUND", onnx "Round",
        stablehlo "hlo.round_nearest_even";
    RoundAway: Elementwise 2, elementwise::same, 1, stablehlo "hlo.round_nearest_afz";
    Square: Elementwise 1, elementwise::unary, 1, tflite "SQUARE", stablehlo "chlo.square";
    Reciprocal: Elementwise 4, elementwise::unary, 1, onnx "Reciprocal";
    Sqrt: Elementwise 4, elementwise::unary, 1, tflite "SQRT", onnx "Sqrt", stablehlo "hlo.sqrt";
    Rsqrt: Elementwise 4, elementwise::unary, 1, tflite "RSQRT STABLEHLO_RSQRT", stablehlo "hlo.rsqrt";
    Cbrt: Elementwise 16, elementwise::same, 1, tflite "STABLEHLO_CBRT", stablehlo "hlo.cbrt";
    Exp: Elementwise 8, elementwise::unary, 1, tflite "EXP STABLEHLO_EXPONENTIAL", onnx "Exp",
        stablehlo "hlo.exponential";
    Expm1: Elementwise 8, elementwise::same, 1, onnx "Expm1", stablehlo "hlo.exponential_minus_one";
    Log: Elementwise 8, elementwise::unary, 1, tflite "LOG STABLEHLO_LOG", onnx "Log", stablehlo "hlo.log";
    Log1p: Elementwise 8, elementwise::same, 1, onnx "Log1p", stablehlo "hlo.log_plus_one";
    Sin: Elementwise 10, elementwise::same, 1, tflite "SIN", onnx "Sin", stablehlo "hlo.sine";
    Cos: Elementwise 10, elementwise::same, 1, tflite "COS STABLEHLO_COSINE", onnx "Cos",
        stablehlo "hlo.cosine";
    Trigonometric: Elementwise 16, elementwise::same, 1, onnx "Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh",
        stablehlo "hlo.tan chlo.tan chlo.asin chlo.acos chlo.atan chlo.sinh chlo.cosh chlo.asinh chlo.acosh
                   chlo.atanh";
    Erf: Elementwise 10, elementwise::same, 1, onnx "Erf", stablehlo "chlo.erf chlo.erfc";
    SpecialFunction: Elementwise 24, elementwise::same, ALL,
        stablehlo "chlo.erf_inv chlo.lgamma chlo.digamma chlo.polygamma chlo.zeta chlo.bessel_i1e";
    Complex: Elementwise 1, elementwise::same, ALL, stablehlo "hlo.complex chlo.conj";
    ComplexPart: Elementwise 2, elementwise::complex_part, 1, tflite "REAL IMAG COMPLEX_ABS",
        stablehlo "hlo.real hlo.imag";

    // Comparisons and logic
    Equal: Elementwise 1, elementwise::compare, 2, tflite "EQUAL", onnx "Equal";
    NotEqual: Elementwise 1, elementwise::compare, 2, tflite "NOT_EQUAL";
    Less: Elementwise 1, elementwise::compare, 2, tflite "LESS", onnx "Less";
    LessEqual: Elementwise 1, elementwise::compare, 2, tflite "LESS_EQUAL", onnx "LessOrEqual";
    Greater: Elementwise 1, elementwise::compare, 2, tflite "GREATER", onnx "Greater";
    GreaterEqual: Elementwise 1, elementwise::compare, 2, tflite "GREATER_EQUAL", onnx "GreaterOrEqual";
    Compare: Elementwise 1, elementwise::compare, 2, tflite "STABLEHLO_COMPARE",
        stablehlo "hlo.compare chlo.broadcast_compare";
    IsSpecial: Elementwise 1, elementwise::compare, 1, onnx "IsNaN IsInf",
        stablehlo "hlo.is_finite chlo.is_inf chlo.is_pos_inf chlo.is_neg_inf";
    And: Elementwise 1, elementwise::broadcast, 2, tflite "LOGICAL_AND STABLEHLO_AND", onnx "And BitwiseAnd",
        stablehlo "hlo.and";
    Or: Elementwise 1, elementwise::broadcast, 2, tflite "LOGICAL_OR STABLEHLO_OR", onnx "Or BitwiseOr",
        stablehlo "hlo.or";
    Xor: Elementwise 1, elementwise::broadcast, 2, tflite "BITWISE_XOR", onnx "Xor BitwiseXor",
        stablehlo "hlo.xor";
    Not: Elementwise 1, elementwise::unary, 1, tflite "LOGICAL_NOT", onnx "Not BitwiseNot",
        stablehlo "hlo.not";
    Shift: Elementwise 1, elementwise::broadcast, 2, tflite "RIGHT_SHIFT STABLEHLO_SHIFT_LEFT", onnx "BitShift",
        stablehlo "hlo.shift_left hlo.shift_right_arithmetic hlo.shift_right_logical";
    BitTrick: Elementwise 2, elementwise::same, ALL,
        stablehlo "hlo.popcnt hlo.count_leading_zeros chlo.next_after";
    Select: Elementwise 1, elementwise::select, 3, tflite "SELECT SELECT_V2 STABLEHLO_SELECT",
        onnx "Where ms:QLinearWhere(0,1,4)", stablehlo "hlo.select";
    Bucketize: Elementwise 8, elementwise::to_i32, 1, tflite "BUCKETIZE";

    // Activations
    Relu: Elementwise 1, elementwise::unary, 1, tflite "RELU", onnx "Relu";
    Clip: Elementwise 2, elementwise::clip, 1, tflite "RELU6 RELU_N1_TO_1 RELU_0_TO_1 STABLEHLO_CLAMP(1)",
        onnx "Clip", stablehlo "hlo.clamp(1)";
    LeakyRelu: Elementwise 2, elementwise::same, 1, tflite "LEAKY_RELU", onnx "LeakyRelu ms:QLinearLeakyRelu";
    Prelu: Elementwise 2, elementwise::prelu, 2, tflite "PRELU", onnx "PRelu";
    Threshold: Elementwise 2, elementwise::same, 1, onnx "ThresholdedRelu Shrink ml:Binarizer ml:Imputer";
    Elu: Elementwise 10, elementwise::same, 1, tflite "ELU", onnx "Elu Selu Celu";
    Sigmoid: Elementwise 10, elementwise::same, 1, tflite "LOGISTIC STABLEHLO_LOGISTIC",
        onnx "Sigmoid ms:QLinearSigmoid", stablehlo "hlo.logistic";
    HardSigmoid: Elementwise 3, elementwise::same, 1, onnx "HardSigmoid";
    HardSwish: Elementwise 4, elementwise::same, 1, tflite "HARD_SWISH", onnx "HardSwish";
    Swish: Elementwise 11, elementwise::same, 1, onnx "Swish ms:QuickGelu ms:ScaledSiLU";
    Tanh: Elementwise 10, elementwise::same, 1, tflite "TANH STABLEHLO_TANH", onnx "Tanh ScaledTanh",
        stablehlo "hlo.tanh";
    Gelu: Elementwise 14, elementwise::same, 2, tflite "GELU", onnx "Gelu ms:Gelu ms:FastGelu ms:BiasGelu";
    Glu: Elementwise 14, elementwise::glu, 2, onnx "SwiGLU GeGLU ms:SwiGLU ms:BiasSplitGelu";
    Gate: Elementwise 2, elementwise::same, ALL, onnx "ms:GatedAdd ms:HyperConnectionPostMix";
    DecayGate: Elementwise 19, elementwise::same, ALL, onnx "ms:LinearAttentionGate";
    Softplus: Elementwise 17, elementwise::same, 1, onnx "Softplus ParametricSoftplus";
    Softsign: Elementwise 6, elementwise::same, 1, onnx "Softsign";
    Mish: Elementwise 24, elementwise::same, 1, onnx "Mish";

    // Types
    Cast: Elementwise 1, convert::cast, 1, tflite "CAST STABLEHLO_CONVERT", onnx "Cast CastLike",
        stablehlo "hlo.convert";
    Bitcast: View 0, convert::bitcast, 1, tflite "BITCAST", onnx "BitCast", stablehlo "hlo.bitcast_convert";
    Quantize: Elementwise 3, convert::quantize, 1, tflite "QUANTIZE", onnx "QuantizeLinear ms:QuantizeLinear",
        stablehlo "hlo.uniform_quantize";
    Dequantize: Elementwise 2, convert::dequantize, 1, tflite "DEQUANTIZE",
        onnx "DequantizeLinear DequantizePacked ms:DequantizeLinear", stablehlo "hlo.uniform_dequantize";
    DynamicQuantize: Reduce 5, convert::dynamic_quantize, 1, onnx "DynamicQuantizeLinear";
    FakeQuantize: Elementwise 5, elementwise::same, 1, tflite "FAKE_QUANT", stablehlo "hlo.reduce_precision";
    Densify: Move 0, elementwise::same, 1, tflite "DENSIFY";
    PackBits: Elementwise 2, convert::pack_bits, 1, onnx "Pack";
    UnpackBits: Elementwise 2, convert::unpack_bits, 1, onnx "Unpack";

    // Normalisations, reductions and pools
    BatchNorm: Elementwise 2, reduce::batch_norm, ALL, onnx "BatchNormalization",
        stablehlo "hlo.batch_norm_inference";
    LayerNorm: Reduce 6, reduce::layer_norm, 3, onnx "LayerNormalization";
    RmsNorm: Reduce 4, reduce::layer_norm, 2,
        onnx "RMSNormalization SimplifiedLayerNormalization ms:BranchwiseRMSNorm";
    GatedRmsNorm: Reduce 16, elementwise::same, ALL, onnx "ms:GatedRMSNorm";
    SkipLayerNorm: Reduce 7, reduce::skip_norm, ALL,
        onnx "ms:SkipLayerNormalization ms:SkipSimplifiedLayerNormalization";
    EmbedLayerNorm: Reduce 8, reduce::embed_norm, ALL,
        onnx "ms:EmbedLayerNormalization ms:QEmbedLayerNormalization(0,1,2,3,4,5,6,7)";
    InstanceNorm: Reduce 6, elementwise::same, 3, onnx "InstanceNormalization MeanVarianceNormalization";
    GroupNorm: Reduce 6, elementwise::same, ALL, onnx "GroupNormalization ms:GroupNorm ms:SkipGroupNorm";
    LpNorm: Reduce 3, elementwise::same, 1, tflite "L2_NORMALIZATION", onnx "LpNormalization";
    LocalResponseNorm: Reduce 24, elementwise::same, 1, tflite "LOCAL_RESPONSE_NORMALIZATION", onnx "LRN";
    Softmax: Reduce 12, elementwise::same, 1, tflite "SOFTMAX",
        onnx "Softmax ms:QLinearSoftmax ms:BiasSoftmax(0,1)";
    LogSoftmax: Reduce 12, elementwise::same, 1, tflite "LOG_SOFTMAX", onnx "LogSoftmax";
    Hardmax: Reduce 2, elementwise::same, 1, onnx "Hardmax";
    ReduceSum: Reduce 1, reduce::reduce, 1, tflite "SUM", onnx "ReduceSum ms:ReduceSumInteger";
    ReduceMean: Reduce 1, reduce::reduce, 1, tflite "MEAN", onnx "ReduceMean ms:QLinearReduceMean";
    ReduceMax: Reduce 1, reduce::reduce, 1, tflite "REDUCE_MAX REDUCE_ANY", onnx "ReduceMax";
    ReduceMin: Reduce 1, reduce::reduce, 1, tflite "REDUCE_MIN REDUCE_ALL", onnx "ReduceMin";
    ReduceProd: Reduce 1, reduce::reduce, 1, tflite "REDUCE_PROD", onnx "ReduceProd";
    ReduceNorm: Reduce 2, reduce::reduce, 1, onnx "ReduceL1 ReduceL2 ReduceSumSquare ReduceLogSum";
    ReduceLogSumExp: Reduce 10, reduce::reduce, 1, onnx "ReduceLogSumExp";
    Reduce: Reduce 1, hlo::reduce, ALL, tflite "STABLEHLO_REDUCE", stablehlo "hlo.reduce";
    ArgMax: Reduce 2, reduce::arg, 1, tflite "ARG_MAX", onnx "ArgMax";
    ArgMin: Reduce 2, reduce::arg, 1, tflite "ARG_MIN", onnx "ArgMin";
    Cumulative: Reduce 1, reduce::cumulative, 1, tflite "CUMSUM", onnx "CumSum CumProd LogCumSumExp";
    SegmentReduce: Reduce 1, reduce::segments, 2,
        tflite "SEGMENT_SUM UNSORTED_SEGMENT_SUM UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN";
    Loss: Reduce 12, reduce::loss, 3, onnx "NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss";
    MaxPool: Reduce 1, window::pool, 1, tflite "MAX_POOL_2D CUSTOM:MaxPoolingWithArgmax2D CUSTOM:MaxPoolWithArgmax",
        onnx "MaxPool ms:NhwcMaxPool ms:MaxpoolWithMask nchwc:MaxPool";
    AveragePool: Reduce 1, window::pool, 1, tflite "AVERAGE_POOL_2D", onnx "AveragePool ms:QLinearAveragePool nchwc:AveragePool";
    LpPool: Reduce 2, window::pool, 1, tflite "L2_POOL_2D", onnx "LpPool";
    GlobalAveragePool: Reduce 1, window::global_pool, 1, onnx "GlobalAveragePool ms:QLinearGlobalAveragePool nchwc:GlobalAveragePool";
    GlobalMaxPool: Reduce 1, window::global_pool, 1, onnx "GlobalMaxPool nchwc:GlobalMaxPool";
    GlobalLpPool: Reduce 2, window::global_pool, 1, onnx "GlobalLpPool";
    ReduceWindow: Reduce 1, hlo::reduce_window, 1, tflite "REDUCE_WINDOW STABLEHLO_REDUCE_WINDOW",
        stablehlo "hlo.reduce_window";
    SelectAndScatter: Reduce 2, elementwise::same, 2, stablehlo "hlo.select_and_scatter";
    MaxUnpool: Move 0, window::unpool, 2, tflite "CUSTOM:MaxUnpooling2D", onnx "MaxUnpool";

    // Views and shapes
    Identity: View 0, layout::identity, 1, onnx "Identity MemcpyFromHost MemcpyToHost",
        stablehlo "sdy.sharding_constraint sdy.reshard hlo.custom_call:Sharding
                   hlo.custom_call:annotate_device_placement";
    Barrier: View 0, misc::each_same, ALL, stablehlo "hlo.optimization_barrier hlo.custom_call:shape_assertion";
    Bundle: View 0, stablehlo::bundle, ALL,
        stablehlo "hlo.tuple hlo.get_tuple_element hlo.create_token hlo.after_all";
    Dropout: View 0, layout::dropout, 1, onnx "Dropout";
    Reshape: View 0, layout::reshape, 1, tflite "RESHAPE STABLEHLO_RESHAPE", onnx "Reshape",
        stablehlo "hlo.reshape hlo.dynamic_reshape";
    Flatten: View 0, layout::flatten, 1, onnx "Flatten";
    Squeeze: View 0, layout::squeeze, 1, tflite "SQUEEZE", onnx "Squeeze";
    Unsqueeze: View 0, layout::unsqueeze, 1, tflite "EXPAND_DIMS", onnx "Unsqueeze ms:ExpandDims";
    Shape: View 0, generate::shape, 0, tflite "SHAPE", onnx "Shape";
    Size: View 0, generate::size, 0, onnx "Size";
    Rank: View 0, generate::rank, 0, tflite "RANK";
    DimensionSize: View 0, stablehlo::dimension_size, 0, stablehlo "hlo.get_dimension_size";
    BroadcastShapes: Other 1, generate::broadcast_shapes, 0, tflite "BROADCAST_ARGS";

    // Sources
    Constant: View 0, generate::constant, 0,
        tflite "arith.constant tfl.pseudo_const tfl.pseudo_qconst tfl.pseudo_sparse_const tfl.pseudo_sparse_qconst
                tfl.external_const stablehlo.constant",
        onnx "Constant", stablehlo "arith.constant stablehlo.constant chlo.constant";
    Fill: Move 0, generate::fill, 0, tflite "FILL", onnx "ConstantOfShape";
    FillLike: Move 0, generate::fill_like, 0, tflite "ZEROS_LIKE", onnx "EyeLike";
    Range: Elementwise 1, generate::range, 0, tflite "RANGE", onnx "Range ms:Range";
    Iota: Elementwise 1, stablehlo::iota, 0, tflite "STABLEHLO_IOTA", stablehlo "hlo.iota hlo.dynamic_iota";
    OneHot: Elementwise 1, generate::one_hot, 1, tflite "ONE_HOT", onnx "OneHot";
    Random: Other 16, generate::random, 0, tflite "RANDOM_UNIFORM RANDOM_STANDARD_NORMAL",
        onnx "RandomNormal RandomUniform", stablehlo "hlo.rng";
    RandomLike: Other 16, generate::random_like, 0, onnx "RandomNormalLike RandomUniformLike Bernoulli(0)";
    RandomBits: Other 16, misc::as_declared, 1, tflite "STABLEHLO_RNG_BIT_GENERATOR",
        stablehlo "hlo.rng_bit_generator";
    Multinomial: Other 16, generate::multinomial, 1, tflite "MULTINOMIAL", onnx "Multinomial";

    // Data movement
    Transpose: Move 0, layout::transpose, 1, tflite "TRANSPOSE STABLEHLO_TRANSPOSE", onnx "Transpose",
        stablehlo "hlo.transpose";
    Expand: Move 0, layout::expand, 1, tflite "BROADCAST_TO", onnx "Expand";
    BroadcastInDim: Move 0, stablehlo::broadcast_in_dim, 1, tflite "STABLEHLO_BROADCAST_IN_DIM",
        stablehlo "hlo.broadcast_in_dim hlo.dynamic_broadcast_in_dim hlo.broadcast";
    Tile: Move 0, layout::tile, 1, tflite "TILE", onnx "Tile";
    Concat: Move 0, join::concat, ALL, tflite "CONCATENATION STABLEHLO_CONCATENATE",
        onnx "Concat ms:QLinearConcat(2,5,..)", stablehlo "hlo.concatenate";
    Stack: Move 0, join::stack, ALL, tflite "PACK";
    Split: Move 0, join::split, 1, tflite "SPLIT(1) SPLIT_V", onnx "Split";
    Unstack: Move 0, join::unstack, 1, tflite "UNPACK";
    Slice: Move 0, slice::slice, 1, tflite "SLICE STABLEHLO_SLICE", onnx "Slice DynamicSlice",
        stablehlo "hlo.slice";
    StridedSlice: Move 0, slice::strided, 1, tflite "STRIDED_SLICE";
    DynamicSlice: Move 0, hlo::dynamic_slice, 1, tflite "STABLEHLO_DYNAMIC_SLICE",
        stablehlo "hlo.dynamic_slice";
    DynamicRange: Move 0, stablehlo::real_dynamic_slice, 1, stablehlo "hlo.real_dynamic_slice";
    UpdateSlice: Move 0, elementwise::same, 2, tflite "DYNAMIC_UPDATE_SLICE STABLEHLO_DYNAMIC_UPDATE_SLICE",
        onnx "TensorScatter", stablehlo "hlo.dynamic_update_slice";
    Pad: Move 0, slice::pad, 1, tflite "PAD PADV2 MIRROR_PAD STABLEHLO_PAD", onnx "Pad ms:Pad",
        stablehlo "hlo.pad";
    DynamicPad: Move 0, stablehlo::dynamic_pad, 1, stablehlo "hlo.dynamic_pad";
    CropOrPad: Move 0, slice::crop_or_pad, 1, onnx "CenterCropPad";
    Dilate: Move 0, slice::dilate, 1, tflite "DILATE";
    Reverse: Move 0, layout::reverse, 1, tflite "REVERSE_V2", stablehlo "hlo.reverse";
    ReverseSequence: Move 0, elementwise::same, 1, tflite "REVERSE_SEQUENCE", onnx "ReverseSequence";
    Triangle: Move 0, elementwise::same, 1, onnx "Trilu ms:Trilu";
    Diagonal: Move 0, layout::diagonal, 1, tflite "MATRIX_DIAG";
    SetDiagonal: Move 0, elementwise::same, 2, tflite "MATRIX_SET_DIAG";
    DepthToSpace: Move 0, image::depth_to_space, 1, tflite "DEPTH_TO_SPACE", onnx "DepthToSpace";
    SpaceToDepth: Move 0, image::space_to_depth, 1, tflite "SPACE_TO_DEPTH", onnx "SpaceToDepth";
    BatchToSpace: Move 0, image::batch_to_space, 1, tflite "BATCH_TO_SPACE_ND";
    SpaceToBatch: Move 0, image::space_to_batch, 1, tflite "SPACE_TO_BATCH_ND";
    Reorder: Move 0, image::reorder, 1, onnx "nchwc:ReorderInput nchwc:ReorderOutput";
    ColumnsToImage: Move 1, image::columns_to_image, 1, onnx "Col2Im";
    Unfold: Move 0, slice::unfold, 1, onnx "ms:UnfoldTensor";
    Gather: Move 0, index::gather, 2, tflite "GATHER EMBEDDING_LOOKUP(1,0)",
        onnx "Gather ms:GatherBlockQuantized ms:TorchEmbedding";
    GatherElements: Move 0, index::gather_elements, 2, onnx "GatherElements";
    GatherNd: Move 0, index::gather_nd, 2, tflite "GATHER_ND", onnx "GatherND ms:GatherND";
    GatherSlices: Move 0, hlo::gather, 2, tflite "STABLEHLO_GATHER",
        stablehlo "hlo.gather hlo.dynamic_gather";
    Scatter: Move 0, index::scatter, 3, tflite "STABLEHLO_SCATTER", onnx "Scatter ScatterElements ScatterND",
        stablehlo "hlo.scatter";
    ScatterIntoZeros: Move 0, index::scatter_into_zeros, 2, tflite "SCATTER_ND SPARSE_TO_DENSE(0,2)";
    SparseLookup: Other 2, index::sparse_lookup, ALL, tflite "EMBEDDING_LOOKUP_SPARSE";
    KeyLookup: Other 8, index::key_lookup, 3, tflite "HASHTABLE_LOOKUP";

    // Selections and orderings
    NonZero: Other 2, index::non_zero, 1, tflite "WHERE", onnx "NonZero";
    Compress: Other 2, index::compress, 2, onnx "Compress";
    Unique: Other 24, index::unique, 1, tflite "UNIQUE", onnx "Unique ms:Unique";
    TopK: Other 8, index::top_k, 1, tflite "TOPK_V2", onnx "TopK", stablehlo "chlo.top_k";
    Sort: Other 24, misc::each_same, ALL, tflite "STABLEHLO_SORT", stablehlo "hlo.sort";
    NonMaxSuppression: Other 24, image::suppress, 2, tflite "NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5",
        onnx "NonMaxSuppression";
    DetectionPostProcess: Other 8, image::detections, 3, tflite "CUSTOM:TFLite_Detection_PostProcess";

    // Images and signals
    Resize: Move 4, image::resize, 1, tflite "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", onnx "Resize Upsample nchwc:Upsample";
    GridSample: Move 8, image::grid_sample, 2, tflite "CUSTOM:Resampler", onnx "GridSample ms:GridSample";
    AffineGrid: Elementwise 4, image::affine_grid, 1, onnx "AffineGrid";
    RoiPool: Other 16, image::roi_pool, 3, onnx "RoiAlign MaxRoiPool ms:CropAndResize";
    Warp: Move 8, image::warp, 2, tflite "CUSTOM:TransformTensorBilinear CUSTOM:TransformTensor";
    TransformLandmarks: Elementwise 4, elementwise::same, 2, tflite "CUSTOM:TransformLandmarks";
    TransformMatrix: Other 8, image::transform_matrix, 1,
        tflite "CUSTOM:Landmarks2TransformMatrix CUSTOM:RoIToTransformMatrix";
    DecodeImage: Other 32, image::decode, 1, onnx "ImageDecoder com.microsoft.extensions::DecodeImage";
    Fft: Other 24, signal::fft, 1, tflite "RFFT2D", onnx "DFT", stablehlo "hlo.fft";
    Stft: Other 24, signal::stft, 1, onnx "STFT(0,2)";
    SignalWindow: Other 12, signal::window, 0, onnx "HannWindow HammingWindow BlackmanWindow";
    MelMatrix: Other 4, signal::mel_matrix, 0, onnx "MelWeightMatrix";
    Determinant: Other 16, misc::determinant, 1, onnx "Det";
    Inverse: Other 32, elementwise::same, 1, onnx "ms:Inverse",
        stablehlo "hlo.cholesky hlo.triangular_solve(1,0)";

    // Control flow and state
    Call: Control 0, misc::runs_bodies, ALL, tflite "CALL STABLEHLO_COMPOSITE func.call", onnx "func.call",
        stablehlo "func.call hlo.composite";
    CallOnce: Control 0, misc::runs_bodies, 0, tflite "CALL_ONCE";
    If: Control 0, misc::runs_bodies, ALL, tflite "IF", onnx "If", stablehlo "hlo.if";
    Case: Control 0, misc::runs_bodies, ALL, tflite "STABLEHLO_CASE", stablehlo "hlo.case";
    While: Control 0, misc::runs_bodies, ALL, tflite "WHILE STABLEHLO_WHILE", stablehlo "hlo.while";
    Loop: Control 0, misc::runs_bodies, ALL, onnx "Loop";
    Scan: Control 0, misc::runs_bodies, ALL, onnx "Scan";
    SequenceMap: Control 0, misc::runs_bodies, ALL, onnx "SequenceMap";
    Variable: View 0, misc::handle, 0, tflite "VAR_HANDLE";
    ReadVariable: Move 0, misc::as_declared, 0, tflite "READ_VARIABLE";
    AssignVariable: Move 0, misc::no_outputs, 1, tflite "ASSIGN_VARIABLE(1)";
    Table: View 0, misc::handle, 0, tflite "HASHTABLE";
    TableFind: Other 16, misc::table_find, 1, tflite "HASHTABLE_FIND(1)";
    TableImport: Other 16, misc::no_outputs, 2, tflite "HASHTABLE_IMPORT(1,2)";
    TableSize: Other 1, misc::table_size, 0, tflite "HASHTABLE_SIZE";

    // Sequences and optionals
    SequenceConstruct: Move 0, sequence::construct, ALL, onnx "SequenceConstruct SequenceEmpty";
    SequenceInsert: View 0, sequence::insert, 2, onnx "SequenceInsert";
    SequenceErase: View 0, sequence::erase, 1, onnx "SequenceErase";
    SequenceAt: Move 0, sequence::at, 1, onnx "SequenceAt";
    SequenceLength: View 0, sequence::length, 0, onnx "SequenceLength";
    SplitToSequence: Move 0, sequence::split, 1, onnx "SplitToSequence";
    ConcatSequence: Move 0, sequence::concat, 1, onnx "ConcatFromSequence";
    Optional: View 0, layout::identity, 1, onnx "Optional OptionalGetElement";
    HasElement: View 0, sequence::has_element, 1, onnx "OptionalHasElement";

    // Text and classical machine learning
    Text: Other 32, classical::text, ALL,
        onnx "StringConcat StringNormalizer StringSplit RegexFullMatch TfIdfVectorizer";
    Hash: Other 16, classical::hash, ALL, tflite "LSH_PROJECTION", onnx "ms:MurmurHash3";
    Features: Other 4, classical::features, ALL,
        onnx "ml:ArrayFeatureExtractor ml:CategoryMapper ml:FeatureVectorizer ml:LabelEncoder ml:Normalizer
              ml:OneHotEncoder ml:Scaler ml:DictVectorizer ml:CastMap ml:ZipMap";
    Predictor: Other 32, classical::predictor, 1,
        onnx "ml:LinearClassifier ml:LinearRegressor ml:SVMClassifier ml:SVMRegressor ml:TreeEnsemble
              ml:TreeEnsembleClassifier ml:TreeEnsembleRegressor";
    Optimizer: Elementwise 12, classical::optimizer, ALL,
        onnx "ai.onnx.preview.training::Adagrad ai.onnx.preview.training::Adam ai.onnx.preview.training::Momentum";

    // In a schema, but what they do is not stated in the file
    Opaque: Unknown 1, misc::unknown, ALL,
        tflite "CUSTOM DELEGATE PLACEHOLDER_FOR_GREATER_OP_CODES STABLEHLO_CUSTOM_CALL SKIP_GRAM CONCAT_EMBEDDINGS",
        onnx "ai.onnx.preview.training::Gradient ms:EPContext ms:BeamSearch ms:GreedySearch ms:Sampling
              ms:WhisperBeamSearch", stablehlo "hlo.custom_call";
}
