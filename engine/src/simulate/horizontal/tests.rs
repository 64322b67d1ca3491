//! Held to the real controller, whose pods stayed as they were given whatever it asked for.

use serde_json::Value;

use super::memory::{Memory, PERIOD};
use super::proposal::{Census, Share, largest};
use crate::input::{self, Source};
use crate::model::{Metric, Object};
use crate::simulate::clock::{Time, next_tick};

const RECORDED: &str = include_str!("../../../../datasets/controllers/autoscalers.expected.json");
const WATCHED: Time = Time::from_secs(330);

fn census(case: &Value) -> Census {
    let mut census = Census { lacks_request: case["sidecar"] == true, ..Census::default() };
    for pod in case["pods"].as_array().unwrap() {
        let share = match pod[0].as_str().unwrap() {
            "pending" | "young" => &mut census.unready,
            "missing" => &mut census.missing,
            _ => {
                census.usage += i128::from(pod[1].as_i64().unwrap());
                &mut census.counted
            }
        };
        share.add(Share { pods: 1, requests: 1000 });
    }
    census
}

/// The number of the sync that makes each change, and the size after it.
fn played(case: &Value, skips_syncs: bool) -> Vec<(u64, u32)> {
    let source = Source::bytes("case", case["autoscaler"].to_string().into_bytes());
    let objects = input::read(&[source], None, &Default::default(), &mut Default::default()).unwrap();
    let autoscaler =
        objects.iter().find_map(|it| if let Object::Autoscaler(it) = it { Some(it) } else { None }).unwrap();
    let (census, mut memory, mut sizes) = (census(case), Memory::default(), Vec::new());
    let (mut next, mut current) = (Some(PERIOD), case["pods"].as_array().unwrap().len() as u32);
    while let Some(now) = next.filter(|now| *now <= WATCHED) {
        let proposals = autoscaler.metrics.iter().map(|metric| match metric {
            Metric::Resource { target, .. } => census.propose(*target, current, [0.1; 2]),
            Metric::Custom(..) => None,
        });
        let desired = memory.decide(autoscaler, now, current, largest(proposals, current));
        sizes.extend((desired != current).then_some((now.as_secs() / PERIOD.as_secs(), desired)));
        next = match skips_syncs && desired == current {
            true => memory.next_release(autoscaler, now, current).map(|time| next_tick(time, Time::ZERO, PERIOD)),
            false => Some(now + PERIOD),
        };
        current = desired;
    }
    sizes
}

#[test]
fn each_change_is_the_real_controllers_at_the_same_sync() {
    let cases: serde_json::Map<String, Value> = serde_json::from_str(RECORDED).unwrap();
    assert_eq!(cases.len(), 25);
    for (name, case) in cases {
        let mut sizes: Vec<(u64, u32)> = serde_json::from_value(case["sizes"].clone()).unwrap();
        sizes.iter_mut().for_each(|(second, _)| *second /= PERIOD.as_secs());
        assert_eq!([played(&case, false), played(&case, true)], [sizes.clone(), sizes], "{name}");
    }
}
