//! The rules by which pods look at other pods.

use super::Feature::*;
use super::*;

impl Generator {
    pub(super) fn spread(&self, app: &Text) -> Vec<SpreadConstraint> {
        let mut constraints = Vec::new();
        for key in [names::ZONE, names::HOSTNAME, "rack".into()] {
            for hard in
                [true, false].into_iter().filter(|hard| self.uses(if *hard { HardSpread } else { SoftSpread }, 30))
            {
                let keys = if self.uses(Dependencies, 15) { vec!["tier".into(), "absent".into()] } else { Vec::new() };
                let selector = self.pod_selector(app, hard);
                constraints.push(SpreadConstraint {
                    selector,
                    match_label_keys: keys.into(),
                    ..self.constraint(key.clone(), hard)
                });
            }
        }
        self.shuffle(&mut constraints);
        constraints
    }

    pub(super) fn constraint(&self, key: Text, hard: bool) -> SpreadConstraint {
        let max_skew = if self.uses(WideWeights, 20) { 1_000_000 } else { self.pick(&[1, 1, 1, 2, 5]) };
        SpreadConstraint {
            min_domains: (hard && self.chance(15)).then(|| self.pick(&[2, 4, 50])),
            honor_affinity: self.chance(80),
            honor_taints: self.chance(25),
            ..SpreadConstraint::new(key, max_skew, hard)
        }
    }

    /// `hard` is the feature that allows required terms.
    pub(super) fn pod_terms(&self, app: &Text, hard: Feature) -> PodTerms {
        let count = |is_used| if is_used { self.pick(&[1, 1, 1, 2, 3]) } else { 0 };
        let preference = |_| Weighted { weight: self.pick(&[1, 29, 50, 100]), term: self.pod_term(app, false) };
        PodTerms {
            required: (0..count(self.uses(hard, 30))).map(|_| self.pod_term(app, true)).collect(),
            preferred: (0..count(self.uses(SoftAffinity, 40))).map(preference).collect(),
        }
    }

    fn pod_term(&self, app: &Text, hard: bool) -> PodTerm {
        let scope = || match self.below(4) {
            0 => Selector::default(),
            1 => selector(&names::NAMESPACE_NAME, self.text(&NAMESPACES)),
            2 => selector("team", "red".into()),
            _ => Selector { requirements: [requirement("team", Operator::NotIn, ["red".into()])].into() },
        };
        PodTerm {
            selector: self.pod_selector(app, hard),
            namespaces: self.several(0..=usize::from(self.uses(Namespaces, 40)) * 2, || self.text(&NAMESPACES)).into(),
            namespace_selector: self.uses(Namespaces, 30).then(scope),
            topology_key: self.pick(&[names::HOSTNAME, names::HOSTNAME, names::ZONE, names::ZONE, "rack".into()]),
            ..PodTerm::default()
        }
    }

    pub(super) fn pod_selector(&self, app: &Text, hard: bool) -> Option<Selector> {
        if self.chance(50) || (hard && !self.has(Dependencies)) {
            return Some(selector("app", app.clone()));
        }
        let requirement = || match self.below(10) {
            0..=3 => requirement("app", Operator::In, [self.any_app()]),
            4 => requirement("app", Operator::In, [app.clone(), self.any_app()]),
            5 | 6 => requirement("tier", self.pick(&[Operator::In, Operator::NotIn]), [self.text(&TIERS)]),
            7 => requirement("tier", self.pick(&[Operator::Exists, Operator::DoesNotExist]), []),
            8 => requirement(&names::POD_INDEX, self.pick(&[Operator::In, Operator::NotIn]), ["0".into(), "2".into()]),
            _ => requirement("app", Operator::NotIn, [app.clone()]),
        };
        let count = self.pick(&[0, 1, 1, 1, 1, 1, 1, 1, 2, 2]);
        self.chance(95).then(|| Selector { requirements: self.several(count..=count, requirement).into() })
    }
}
