//! How many replicas each workload has in each month.

use std::str::FromStr;

use crate::cluster::Snapshot;
use crate::control::{is_top_level, replicas_of};
use crate::error::{Error, Result, Warnings};
use crate::model::{Request, Workload, WorkloadKey, WorkloadKind, limits};

/// `[NAMESPACE[/WORKLOAD]=]4%`.
pub struct Rate {
    written: String,
    /// Nothing, a namespace, or a namespace and a name.
    scope: Vec<String>,
    monthly: f64,
}

impl FromStr for Rate {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (scope, rate) = text.rsplit_once('=').unwrap_or(("", text));
        let number = |text: &str| text.trim().parse::<f64>().ok();
        // A bare 4 is more likely a slip for 4% than a fivefold rise.
        let monthly = match rate.trim().strip_suffix('%') {
            Some(percent) => number(percent).map(|percent| percent / 100.0),
            None => number(rate).filter(|share| *share < 1.0),
        };
        let scope = Vec::from_iter(scope.split_terminator('/').map(|part| part.trim().to_owned()));
        match monthly.filter(|it| *it > -1.0 && it.is_finite() && scope.len() <= 2) {
            Some(monthly) => Ok(Self { written: text.into(), scope, monthly }),
            None => Err(Error::usage(format!("{text:.100?}: expected a growth such as 4%, shop=4% or shop/web=4%"))),
        }
    }
}

impl Rate {
    fn covers(&self, key: &WorkloadKey) -> bool {
        self.scope.iter().zip([&key.namespace, &key.name]).all(|(wanted, own)| **wanted == **own)
    }
}

/// A workload that grows.
pub struct Growing {
    pub key: WorkloadKey,
    pub first: u32,
    pub replicas: u32,
    /// One replica's share of the demand of all that grow at its rate.
    weight: f64,
}

/// The workloads that one rate applies to.
pub struct Trend {
    pub monthly: f64,
    pub workloads: Vec<Growing>,
}

/// Each workload follows the narrowest rate that covers it, and of those the last.
pub fn trends(snapshot: &Snapshot, rates: &[Rate], warnings: &mut Warnings) -> Result<Vec<Trend>> {
    let all = Vec::from_iter(snapshot.workloads().filter(|it| is_top_level(snapshot, it)));
    let mut members = vec![Vec::<&Workload>::new(); rates.len()];
    for workload in &all {
        let covering = (0..rates.len()).filter(|at| rates[*at].covers(&workload.key));
        let Some(at) = covering.max_by_key(|at| rates[*at].scope.len()) else { continue };
        let (is_named, replicas) = (rates[at].scope.len() == 2, replicas_of(snapshot, workload));
        let grows = match workload.key.kind {
            kind if !kind.has_scale() => false,
            WorkloadKind::StatefulSet => is_named,
            _ => is_named || replicas > 1,
        };
        members[at].extend((grows && replicas > 0).then_some(&***workload));
    }
    let trend = |(rate, members): (&Rate, Vec<&Workload>)| {
        if !rate.scope.is_empty() && !all.iter().any(|it| rate.covers(&it.key)) {
            let message = format!("{:.100?} names no workload: expected NAMESPACE or NAMESPACE/NAME", rate.written);
            return Err(Error::usage(message));
        }
        if members.is_empty() && rate.monthly != 0.0 {
            warnings.raise("no-effect", &rate.written, || {
                format!("--growth {} applies to no workload that has replicas to grow", rate.written)
            });
        }
        Ok(Trend::new(snapshot, rate.monthly, &members))
    };
    rates.iter().zip(members).map(trend).collect()
}

impl Trend {
    fn new(snapshot: &Snapshot, monthly: f64, members: &[&Workload]) -> Self {
        let size = |it: &&Workload| {
            // What the scheduler assumes of a pod that requests nothing gives that a weight too.
            let spec = crate::admission::admitted(snapshot, it).spec.clone();
            (replicas_of(snapshot, it), Request::of(&spec).non_zero.map(|amount| amount.max(1) as f64))
        };
        let sizes = Vec::from_iter(members.iter().map(size));
        let totals = [0, 1].map(|at| sizes.iter().map(|(count, size)| f64::from(*count) * size[at]).sum::<f64>());
        let growing = |(workload, (first, size)): (&&Workload, (u32, [f64; 2]))| Growing {
            key: workload.key.clone(),
            first,
            replicas: first,
            weight: (size[0] / totals[0] + size[1] / totals[1]) / 2.0,
        };
        Self { monthly, workloads: members.iter().zip(sizes).map(growing).collect() }
    }

    /// Rounds each workload down, and hands out what is then missing by largest remainder.
    ///
    /// A replica is handed out only if it brings demand closer to the rate, and none is taken back while demand rises.
    pub fn advance_to(&mut self, month: usize) -> Result<()> {
        let (factor, rises) = ((1.0 + self.monthly).powi(month as i32), self.monthly >= 0.0);
        let exact = |it: &Growing| f64::from(it.first) * factor;
        limits::PODS.check(self.workloads.iter().map(exact).sum::<f64>() as usize)?;
        let mut most = Vec::new();
        for it in &mut self.workloads {
            let floor = (exact(it) * (1.0 + 1e-12)) as u32;
            most.push(if rises { u32::MAX } else { it.replicas });
            it.replicas = floor.max(if rises { it.replicas } else { 1 });
        }
        let remainder = |it: &Growing| exact(it) - f64::from(it.replicas);
        let mut missing = self.workloads.iter().map(|it| remainder(it) * it.weight).sum::<f64>();
        let mut order = Vec::from_iter((0..most.len()).map(|at| (remainder(&self.workloads[at]), at)));
        order.sort_by(|(one, _), (other, _)| other.total_cmp(one));
        for (_, at) in order.into_iter().filter(|(remainder, _)| *remainder > 1e-9) {
            let it = &mut self.workloads[at];
            if missing * (1.0 + 1e-9) >= it.weight / 2.0 && it.replicas < most[at] {
                (it.replicas, missing) = (it.replicas + 1, missing - it.weight);
            }
        }
        Ok(())
    }
}
