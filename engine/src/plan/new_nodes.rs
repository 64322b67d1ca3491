//! Nodes that the user adds by hand.

use crate::control::catalog::Catalog;
use crate::control::{NodeTemplate, World};
use crate::error::{Error, Result, Warnings};
use crate::input::likely;
use crate::model::{limits, names};

/// `like` is a node or else a type. Only for a type is the catalog read.
pub fn add_nodes(
    world: &World,
    like: &str,
    count: usize,
    zone: Option<&str>,
    catalog: impl FnOnce(&mut Warnings) -> Result<Catalog>,
) -> Result<World> {
    let (snapshot, mut warnings) = (&world.snapshot, Warnings::default());
    limits::NODES.check(snapshot.node_count().saturating_add(count))?;
    let mut templates = match snapshot.find_node(like) {
        Some(model) => vec![NodeTemplate::copying(snapshot, model, &[])],
        None => {
            let catalog = catalog(&mut warnings)?;
            let Some(first) = catalog.offers.iter().position(|offer| offer.kind.eq_ignore_ascii_case(like)) else {
                let known = snapshot.nodes().map(|(_, it)| &it.name).chain(catalog.offers.iter().map(|it| &it.kind));
                let hint = likely(like, known.map(|it| it.as_str())).map(|it| format!("; did you mean {it}?"));
                return Err(Error::usage(format!("no node or type is called {like:.100}{}", hint.unwrap_or_default())));
            };
            catalog.relatives(first).map(|offer| NodeTemplate::clone(&catalog.offers[offer].template)).collect()
        }
    };
    if let Some(zone) = zone {
        let own = templates.iter().position(|it| it.node.zone().is_some_and(|own| own == zone));
        templates = vec![templates.swap_remove(own.unwrap_or(0))];
        templates[0].move_to(&names::ZONE, &zone.into());
    }
    let stem: String =
        like.to_lowercase().chars().map(|it| if it.is_ascii_alphanumeric() { it } else { '-' }).collect();
    let names = (0..).map(|number| arcstr::format!("new-{stem:.50}-{number}"));
    let free = names.filter(|name| snapshot.find_node(name).is_none());
    let mut world = world.with_nodes(&Vec::from_iter(templates.iter().cycle().zip(free).take(count)))?;
    templates[0].warn(&mut warnings);
    world.warnings.merge(&warnings);
    Ok(world)
}
