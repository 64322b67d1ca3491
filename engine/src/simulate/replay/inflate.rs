//! The FGD paper's experiment: pods in a random order, and more of them than the GPUs hold. Each is offered once.

use std::sync::Arc;
use std::time::Duration;

use super::go_random::GoRandom;
use super::meter::Meter;
use super::stay::{Fate, Point, Replay, Stay};
use crate::cluster::{Draft, NodeId, Snapshot};
use crate::control::{World, skip_message};
use crate::error::{Error, Result};
use crate::model::{Pod, limits};
use crate::policy::gpus::{Ask, Mix, Room};
use crate::runtime::Runtime;
use crate::schedule::Placer;

pub fn inflate(world: &World, factor: f64, step: Duration, runtime: &Runtime) -> Result<Replay> {
    let mut pods = Vec::new();
    let world = world.with_pods_made(runtime)?.edit(|draft| {
        pods.extend(draft.pending().into_iter().map(|id| draft.remove_pod(id)));
        Ok(())
    })?;
    if let Some(pod) = pods.iter().find(|pod| pod.gang().is_some()) {
        return Err(Error::usage(format!("pod {} is in a gang, and inflating offers pods one by one", pod.key())));
    }
    pods.sort_by(|one, other| (one.namespace(), &one.name).cmp(&(other.namespace(), &other.name)));
    let (snapshot, mebibytes) = (&world.snapshot, Mix::usual_mebibytes(&world.snapshot));
    let asks = Vec::from_iter(pods.iter().map(|pod| Ask::of(&pod.template, mebibytes)));
    let mix = Arc::new(Mix::new(snapshot, pods.iter().map(|pod| (&pod.template, 1)), Mix::POPULAR));
    let mut tally = Tally::new(snapshot, &mix);

    let mut random = GoRandom::new(runtime.seed.unwrap_or(0));
    let order = draw(&mut random, &asks, factor, tally.all)?;
    // The paper's simulator spends ten draws elsewhere, and then ranks the nodes for ties.
    (0..10).for_each(|_| _ = random.int63());
    let mut policy = runtime.policy.clone().map_or_else(|| "score".parse(), Ok)?;
    (policy.mix, policy.ranks) = (Some(mix.clone()), Some(random.permutation(snapshot.node_count()).into()));
    let mut placer = Placer::new(snapshot.clone(), &Runtime { policy: Some(policy), ..runtime.clone() });

    let (mut meter, mut stays, mut copies) = (Meter::new(&placer, step.as_secs_f64()), Vec::new(), vec![0; pods.len()]);
    let mut running: usize = placer.nodes().map(|(node, _)| placer.pods_on(node).len()).sum();
    for (turn, index) in order.iter().copied().enumerate() {
        if turn % 256 == 0 {
            runtime.progress("replaying", turn, order.len())?;
        }
        let (mut pod, now) = (pods[index].clone(), Duration::from_secs(turn as u64));
        // Copies come last, and any other pod that has a copy's name is there by then.
        while turn >= pods.len()
            && (pod.name == pods[index].name || placer.find_pod(pod.namespace(), &pod.name).is_some())
        {
            copies[index] += 1;
            pod.name = format!("{}-copy-{}", pods[index].name, copies[index]).into();
        }
        let (stay, node) = offer(&mut placer, pod, now)?;
        if node.is_some() {
            running += 1;
            meter.count(&stay.pod, 1);
        }
        tally.record(&placer, asks[index], node);
        meter.sample(turn as f64, running, 0, turn + 1 == order.len());
        stays.push(stay);
    }
    let world = world.edit(|draft| {
        *draft = Draft::new(placer.into_snapshot());
        Ok(())
    })?;
    Ok(Replay { stays, meter, world, curve: tally.curve(), mix: Some(mix.clone()) })
}

/// The positions of the pods to offer, with some left out or some repeated, so that they ask for `factor` times `gpus`.
fn draw(random: &mut GoRandom, asks: &[Ask], factor: f64, gpus: f64) -> Result<Vec<usize>> {
    let (limit, mut demand) = (factor * gpus, asks.iter().map(|ask| ask.demand() as f64).sum::<f64>());
    if !(factor > 0.0 && factor <= 100.0) {
        return Err(Error::usage(format!("cannot inflate by {factor}: expected a number above 0 and up to 100")));
    } else if gpus == 0.0 || demand == 0.0 {
        return Err(Error::usage("inflating needs nodes that have nvidia.com/gpu, and pending pods that ask for it"));
    }
    limits::PODS.check((asks.len() as f64 * limit / demand) as usize)?;
    let mut order = Vec::from_iter(0..asks.len());
    random.int63();
    random.shuffle(&mut order);
    if demand > limit {
        while demand > limit {
            demand -= asks[order.remove(random.below(order.len()))].demand() as f64;
        }
        return Ok(order);
    }
    // The simulator tests the limit against one of a pod's GPUs, and not all of them.
    while let Some(index) =
        Some(random.below(asks.len())).filter(|it| demand + f64::from(asks[*it].thousandths) <= limit)
    {
        demand += asks[index].demand() as f64;
        order.push(index);
    }
    Ok(order)
}

/// Nothing waits or preempts: a pod that fits nowhere is dropped.
fn offer(placer: &mut Placer, pod: Pod, now: Duration) -> Result<(Stay, Option<NodeId>)> {
    let mut stay = Stay { arrival: now, ..Stay::of(pod) };
    if let Some(skip) = placer.skip(&stay.pod) {
        (stay.fate, stay.message) = (Fate::Skipped, Some(skip_message(skip, &stay.pod)));
        return Ok((stay, None));
    }
    let id = placer.put_pod(stay.pod.clone())?;
    let node = placer.place_steered(id);
    placer.check_policy()?;
    if node.is_some() {
        (stay.pod, stay.fate, stay.start) = (placer.pod(id).clone(), Fate::Placed, Some(now));
    } else {
        stay.message = Some(placer.refusal(&stay.pod));
        placer.remove_pod(id);
    }
    Ok((stay, node))
}

/// The cluster's GPUs after each pod, in thousandths.
struct Tally<'a> {
    mix: &'a Mix,
    all: f64,
    /// What has arrived, what is allocated and what is fragmented.
    now: [f64; 3],
    /// The last two of each node, by its id.
    nodes: Vec<[f64; 2]>,
    /// For each whole percentage that has arrived, how many records round to it, and the sums of their last two.
    sums: Vec<[f64; 3]>,
}

impl<'a> Tally<'a> {
    fn new(snapshot: &Snapshot, mix: &'a Mix) -> Self {
        let all = snapshot.nodes().map(|(id, _)| 1000.0 * Room::of(snapshot.usage(id)).gpus.len() as f64).sum();
        let mut tally =
            Self { mix, all, now: [0.0; 3], nodes: vec![[0.0; 2]; snapshot.node_id_limit()], sums: Vec::new() };
        snapshot.nodes().for_each(|(id, _)| tally.measure(snapshot, id));
        tally
    }

    fn measure(&mut self, snapshot: &Snapshot, node: NodeId) {
        let (room, allowed) = (Room::of(snapshot.usage(node)), self.mix.allowed_on(snapshot.node(node)));
        let now = [
            1000.0 * room.gpus.len() as f64 - f64::from(room.total()),
            room.fragmented(self.mix, &allowed, &room.gpus),
        ];
        let before = std::mem::replace(&mut self.nodes[node.index()], now);
        (0..2).for_each(|at| self.now[at + 1] += now[at] - before[at]);
    }

    fn record(&mut self, snapshot: &Snapshot, ask: Ask, node: Option<NodeId>) {
        node.into_iter().for_each(|node| self.measure(snapshot, node));
        self.now[0] += ask.demand() as f64;
        let percentage = ((100.0 * self.now[0] / self.all).round_ties_even() as usize).min(100_000);
        self.sums.resize(percentage + 1, [0.0; 3]);
        self.sums[percentage].iter_mut().zip([1.0, self.now[1], self.now[2]]).for_each(|(sum, more)| *sum += more);
    }

    fn curve(&self) -> Vec<Point> {
        let point = |(percentage, [count, allocated, fragmented]): (usize, [f64; 3])| Point {
            arrived: percentage as f64 / 100.0,
            allocated: allocated / count / self.all,
            fragmented: fragmented.max(0.0) / count / self.all,
        };
        self.sums.iter().copied().enumerate().filter(|(_, sums)| sums[0] > 0.0).map(point).collect()
    }
}
