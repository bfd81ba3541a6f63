//! The limit on a problem's size, to check before it is built.

/// Each tensor has a price for each pair of devices; this many take 512 MiB.
const MAX_PRICES: usize = 1 << 26;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{tensors} tensors are too many for {devices} devices: tensors times devices squared is limited to {MAX_PRICES}"
)]
pub struct TooManyPrices {
    tensors: usize,
    devices: usize,
}

pub fn check_size(tensors: usize, devices: usize) -> Result<(), TooManyPrices> {
    let prices = tensors.saturating_mul(devices).saturating_mul(devices);
    if prices > MAX_PRICES { Err(TooManyPrices { tensors, devices }) } else { Ok(()) }
}
