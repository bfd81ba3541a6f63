//! Computes the bound that a certificate proves, from the problem's definition.
//!
//! Whatever the certificate holds, either a rule here refuses it or the result is a valid bound. Sums are
//! in 128 bits, so no certificate can overflow them.

use std::collections::BTreeSet;

use petgraph::unionfind::UnionFind;

use super::{CheckError, ensure};
use crate::Problem;
use crate::certificate::{Certificate, Pair, WHOLE};
use crate::lists::Lists;

pub(crate) fn certified_bound(problem: &Problem, certificate: &Certificate) -> Result<i128, CheckError> {
    check_shape(problem, certificate)?;
    check_reads(problem, certificate)?;
    check_paths(problem, certificate)?;
    let allowed = allowed_devices(problem, certificate)?;
    let d = problem.devices.len();

    // At `unit * d + device`. The start of the run is one more unit, on the host.
    let mut own: Vec<i128> =
        problem.units.iter().flat_map(|unit| &unit.cost).map(|cost| cost.unwrap_or(0).into()).collect();
    own.resize(allowed.len(), 0);
    for tensor in problem.tensors.iter().filter(|tensor| tensor.is_output) {
        if let Some(producer) = tensor.producer {
            (1..d).for_each(|from| own[producer as usize * d + from] += i128::from(tensor.copy[from * d]));
        }
    }
    // What the pairs do not credit of a saving is granted whenever the first unit is on the device.
    for (fusion, saving) in problem.fusions.iter().zip(uncredited_savings(problem, certificate)?) {
        if fusion.units.iter().all(|&unit| allowed[unit as usize * d + fusion.device]) {
            own[fusion.units[0] as usize * d + fusion.device] -= saving;
        }
    }

    let pairs = PairCosts::new(problem, certificate);
    let mut table = vec![0; d * d];
    for (index, pair) in certificate.pairs.iter().enumerate() {
        pairs.fill(index, &mut table);
        let (from, to) = (pair.from.map_or(problem.units.len(), |unit| unit as usize), pair.to as usize);
        let moved = &certificate.potentials[index * d..][..d];
        for a in 0..d {
            let possible = (0..d).filter(|&b| allowed[to * d + b] && (a == b || !pair.together));
            own[from * d + a] += possible.map(|b| table[a * d + b] + i128::from(moved[b])).min().unwrap_or(0);
            own[to * d + a] -= i128::from(moved[a]);
        }
    }

    let cheapest = own.chunks(d).zip(allowed.chunks(d)).filter_map(|(costs, allowed)| {
        costs.iter().zip(allowed).filter_map(|(cost, &allowed)| allowed.then_some(cost)).min()
    });
    let limits = problem.devices.iter().map(|device| device.max_partitions.unwrap_or(0));
    let refund =
        limits.zip(&certificate.surcharges).map(|(limit, &each)| i128::from(limit) * i128::from(each));
    Ok(cheapest.sum::<i128>() - refund.sum::<i128>())
}

fn check_shape(problem: &Problem, certificate: &Certificate) -> Result<(), CheckError> {
    let Certificate { pairs, potentials, reads, weights, credits, paths, surcharges, .. } = certificate;
    let d = problem.devices.len();
    let sizes =
        [potentials.len(), weights.len(), surcharges.len()] == [pairs.len() * d, reads.len() * d * d, d];
    ensure(sizes && *paths > 0, "its tables have the wrong sizes")?;
    let within = |index: u32, count: usize| (index as usize) < count;
    let in_range = pairs
        .iter()
        .flat_map(|pair| [pair.from.unwrap_or(0), pair.to])
        .all(|unit| within(unit, problem.units.len()))
        && reads
            .iter()
            .all(|read| within(read.tensor, problem.tensors.len()) && within(read.pair, pairs.len()))
        && credits
            .iter()
            .all(|credit| within(credit.fusion, problem.fusions.len()) && within(credit.pair, pairs.len()));
    ensure(in_range, "it names something that does not exist")?;
    let fair = |(device, &extra): (&crate::Device, &i64)| {
        extra == 0 || (extra > 0 && device.max_partitions.is_some())
    };
    ensure(
        problem.devices.iter().zip(surcharges).all(fair),
        "a surcharge is negative or has no limit behind it",
    )
}

/// Each read must be real, and the shares of one copy must not exceed its price.
fn check_reads(problem: &Problem, certificate: &Certificate) -> Result<(), CheckError> {
    ensure(certificate.reads.is_sorted_by_key(|read| read.tensor), "its reads are not sorted")?;
    let mut weights = certificate.weights.chunks(problem.devices.len().pow(2));
    let mut sums = vec![0u64; problem.devices.len().pow(2)];
    let mut last_read = vec![None; problem.units.len()];
    for reads in certificate.reads.chunk_by(|a, b| a.tensor == b.tensor) {
        let tensor = &problem.tensors[reads[0].tensor as usize];
        tensor.readers.iter().for_each(|&reader| last_read[reader as usize] = Some(reads[0].tensor));
        sums.fill(0);
        for (read, weights) in reads.iter().zip(&mut weights) {
            let Pair { from, to, .. } = certificate.pairs[read.pair as usize];
            let real = from == tensor.producer && last_read[to as usize] == Some(read.tensor);
            ensure(real, "it charges for a read that does not happen")?;
            sums.iter_mut().zip(weights).for_each(|(sum, &weight)| *sum += u64::from(weight));
        }
        ensure(sums.iter().all(|&sum| sum <= u64::from(WHOLE)), "it charges more for a copy than its price")?;
    }
    Ok(())
}

/// Paths must follow dependencies, and begin only at the start of the run.
fn check_paths(problem: &Problem, certificate: &Certificate) -> Result<(), CheckError> {
    let mut carries_data = vec![false; certificate.pairs.len()];
    certificate.reads.iter().for_each(|read| carries_data[read.pair as usize] = true);
    let order: BTreeSet<_> = problem.order.iter().collect();
    let (mut unstarted, mut arrived) = (i64::from(certificate.paths), vec![0i64; problem.units.len()]);
    for (pair, carries_data) in certificate.pairs.iter().zip(carries_data).filter(|(pair, _)| pair.paths > 0)
    {
        let depends = pair.from.is_none_or(|from| carries_data || order.contains(&(from, pair.to)));
        ensure(depends, "a path takes a step that is no dependency")?;
        *pair.from.map_or(&mut unstarted, |from| &mut arrived[from as usize]) -= i64::from(pair.paths);
        arrived[pair.to as usize] += i64::from(pair.paths);
    }
    ensure(unstarted >= 0 && arrived.iter().all(|&left| left >= 0), "more paths leave a unit than reach it")
}

/// At `unit * devices + device`, with the start of the run last. Also checks the pairs said to be together.
fn allowed_devices(problem: &Problem, certificate: &Certificate) -> Result<Vec<bool>, CheckError> {
    let d = problem.devices.len();
    let mut groups = UnionFind::<u32>::new(problem.units.len());
    for group in &problem.together {
        group.iter().for_each(|&unit| _ = groups.union(group[0], unit));
    }
    let mut together = certificate.pairs.iter().filter(|pair| pair.together);
    let grouped = together.all(|pair| pair.from.is_some_and(|from| groups.equiv(from, pair.to)));
    ensure(grouped, "it ties units that are in no group together")?;

    let groups = groups.into_labeling();
    let mut barred = vec![false; problem.units.len() * d];
    for (unit, &group) in problem.units.iter().zip(&groups) {
        for (at, (cost, device)) in unit.cost.iter().zip(&problem.devices).enumerate() {
            barred[group as usize * d + at] |= cost.is_none() || device.max_partitions == Some(0);
        }
    }
    let units = groups.iter().flat_map(|&group| &barred[group as usize * d..][..d]).map(|barred| !barred);
    Ok(units.chain((0..d).map(|device| device == 0)).collect())
}

fn uncredited_savings(problem: &Problem, certificate: &Certificate) -> Result<Vec<i128>, CheckError> {
    let mut savings: Vec<i128> = problem.fusions.iter().map(|fusion| fusion.saving.into()).collect();
    for credit in &certificate.credits {
        let Pair { from, to, .. } = certificate.pairs[credit.pair as usize];
        let member = |unit| problem.fusions[credit.fusion as usize].units.binary_search(&unit).is_ok();
        let left = &mut savings[credit.fusion as usize];
        *left -= i128::from(credit.amount);
        let sound = from.is_some_and(member) && member(to) && credit.amount >= 0 && *left >= 0;
        ensure(sound, "a credit does not match its fusion")?;
    }
    Ok(savings)
}

/// What the relaxation charges each pair.
struct PairCosts<'a> {
    problem: &'a Problem,
    certificate: &'a Certificate,
    reads: Lists,
    credits: Lists,
}

impl<'a> PairCosts<'a> {
    fn new(problem: &'a Problem, certificate: &'a Certificate) -> Self {
        let pairs = certificate.pairs.len();
        let reads = Lists::new(pairs, certificate.reads.iter().map(|read| read.pair).zip(0..));
        let credits = Lists::new(pairs, certificate.credits.iter().map(|credit| credit.pair).zip(0..));
        Self { problem, certificate, reads, credits }
    }

    /// Writes the pair's cost for devices `a` and `b` at `a * devices + b`.
    fn fill(&self, pair: usize, table: &mut [i128]) {
        let Self { problem, certificate, .. } = *self;
        let d = problem.devices.len();
        let Pair { from, paths, .. } = certificate.pairs[pair];
        for (b, (device, &surcharge)) in problem.devices.iter().zip(&certificate.surcharges).enumerate() {
            let launch = i128::from(device.launch) + i128::from(surcharge);
            let toll = match paths {
                0 => 0,
                _ if paths == certificate.paths => launch,
                _ => launch * i128::from(paths) / i128::from(certificate.paths),
            };
            (0..d).for_each(|a| table[a * d + b] = if a == b && from.is_some() { 0 } else { toll });
        }
        for read in self.reads.of(pair) {
            let tensor = &problem.tensors[certificate.reads[read].tensor as usize];
            let (prices, weights) = (&tensor.copy[..], &certificate.weights[read * d * d..][..d * d]);
            for a in 0..d {
                // An output's copy to the host is charged to its producer.
                for at in (usize::from(tensor.is_output)..d).filter(|&b| b != a).map(|b| a * d + b) {
                    table[at] += (prices[at] as u128 * u128::from(weights[at]) / u128::from(WHOLE)) as i128;
                }
            }
        }
        for credit in self.credits.of(pair).map(|credit| certificate.credits[credit]) {
            table[problem.fusions[credit.fusion as usize].device * (d + 1)] -= i128::from(credit.amount);
        }
    }
}
