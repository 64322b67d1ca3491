//! Labels, taints and selectors as kubectl's arguments write them.

use super::words::EFFECTS;
use crate::model::{Effect, Operator, Requirement, Selector, Text, is_label_key, is_label_value};

/// `key[=value][:effect]`. Every error here says what was expected.
pub fn taint_parts(text: &str) -> Result<(Text, Option<Text>, Option<Effect>), String> {
    let (label, effect) = text.split_once(':').map_or((text, None), |(label, effect)| (label, Some(effect)));
    let (key, value) = label.split_once('=').map_or((label, None), |(key, value)| (key, Some(value)));
    let effect = effect.map(|name| {
        let known = EFFECTS.iter().find(|(word, _)| word.eq_ignore_ascii_case(&name.replace('_', "")));
        known.map(|(_, effect)| *effect).ok_or("the effect must be NoSchedule, PreferNoSchedule or NoExecute")
    });
    check_label(key, value.unwrap_or_default())?;
    Ok((key.into(), value.map(Text::from), effect.transpose()?))
}

pub(super) fn check_label(key: &str, value: &str) -> Result<(), String> {
    let rule = "up to 63 letters, digits, '-', '_' and '.'";
    match (is_label_key(key), is_label_value(value)) {
        (false, _) => Err(format!("the key {key:.80?} is not {rule}, behind an optional domain/")),
        (_, false) => Err(format!("the value {value:.80?} is not {rule}")),
        _ => Ok(()),
    }
}

/// As `kubectl -l` takes it: `a=1,b!=2,c in (x,y),d,!e`.
pub fn parse_selector(text: &str) -> Result<Selector, String> {
    let mut in_brackets = false;
    let parts = text.split(|mark| {
        in_brackets = mark == '(' || (in_brackets && mark != ')');
        mark == ',' && !in_brackets
    });
    Ok(Selector { requirements: parts.map(|part| requirement(part.trim())).collect::<Result<_, _>>()? })
}

fn requirement(text: &str) -> Result<Requirement, String> {
    use Operator::*;
    let signs = [("!=", NotIn), ("==", In), ("=", In), (">", Gt), ("<", Lt)];
    let compared =
        signs.iter().find_map(|(sign, operator)| text.split_once(sign).map(|(key, value)| (key, *operator, value)));
    let listed = || {
        let (head, values) = text.strip_suffix(')')?.split_once('(')?;
        let (key, word) = head.trim().rsplit_once(' ')?;
        Some((key, [("in", In), ("notin", NotIn)].into_iter().find(|(known, _)| *known == word)?.1, values))
    };
    let (key, operator, values) = match (compared.or_else(listed), text.strip_prefix('!')) {
        (Some((key, operator, values)), _) => (key, operator, values.split(',').map(|it| it.trim().into()).collect()),
        (None, Some(key)) => (key, DoesNotExist, Default::default()),
        (None, None) => (text, Exists, Default::default()),
    };
    let requirement = Requirement { key: key.trim().into(), operator, values };
    Some(requirement)
        .filter(Requirement::is_well_formed)
        .ok_or_else(|| format!("{text:.80?} is not a selector such as zone=a, zone!=a, 'zone in (a,b)', zone or !zone"))
}
