"""What a planner hands over: the methods `diff`, `cost` and `forecast` of `Cluster`, `compare`, and their results."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Literal, TypeAlias

from ._errors import UsageError
from ._policy import Policy
from ._results import Result
from ._run import running
from ._sources import Cloud, Manifests, Rows, loss, manifests, offers, usages
from ._table import Table

if TYPE_CHECKING:
    from ._cluster import Cluster
    from ._plots.marks import Panel

Severity: TypeAlias = Literal["info", "warning", "error"]
#: A share such as 0.04, or text such as "4%" or "shop=4%".
Rate: TypeAlias = float | str


class Diff(Result):
    """The result of `Cluster.diff` and of `compare`."""

    @property
    def workloads(self) -> Table:
        """Each that is `Added`, `Changed` or `Deleted`, with its replicas, cpu and memory before and after."""
        return self.table("workloads")

    @property
    def pools(self) -> Table:
        """Each resource of each pool: what is requested `before`, at the `peak` and `after`."""
        return self.table("pools")

    @property
    def quotas(self) -> Table:
        """The same for each line of each ResourceQuota."""
        return self.table("quotas")

    @property
    def troubles(self) -> Table:
        """Pods that are unplaced or preempted afterwards and rollouts that do not finish, each `new` or not."""
        return self.table("troubles")

    @property
    def findings(self) -> Table:
        """The audit's findings that are `New` or `Resolved`."""
        return self.table("findings")

    @property
    def zones(self) -> Table:
        """Whether each zone can be lost, before and after."""
        return self.table("zones")

    def _panels(self) -> list[Panel]:
        from ._plots import planning

        return planning.diff(self.workloads, self.pools, self.quotas)


class Cost(Result):
    """The result of `Cluster.cost`."""

    @property
    def costs(self) -> Table:
        """Each `group`, with what it has `requested` and `used`, by the hour."""
        return self.table("costs")

    @property
    def nodes(self) -> Table:
        """Each node's `price`, and how much of that is `requested` and `idle`."""
        return self.table("nodes")

    def _panels(self) -> list[Panel]:
        from ._plots import planning

        return planning.cost(self.summary, self.costs)


class Forecast(Result):
    """The result of `Cluster.forecast`."""

    @property
    def months(self) -> Table:
        """Each `month` from 0, which is today: the `cpu` and `memory` requested, the `nodes` and their `cost`."""
        return self.table("months")

    @property
    def add(self) -> Table:
        """What to buy in which `month`."""
        return self.table("add")

    @property
    def workloads(self) -> Table:
        """Each workload that grows, with its replicas today and at the end."""
        return self.table("workloads")

    @property
    def unfixable(self) -> Table:
        """The workloads that no node would help, each from its `month`."""
        return self.table("unfixable")

    @property
    def nodes(self) -> Table:
        """Each node at the end."""
        return self.table("nodes")

    def _panels(self) -> list[Panel]:
        from ._plots import planning

        return planning.forecast(self.summary, self.months)


def diff(
    self: Cluster,
    head: Manifests,
    base: Manifests = (),
    *,
    namespace: str | None = None,
    fail_on: Severity = "warning",
    catalog: Rows | None = None,
    prices: Rows | None = None,
    region: str | None = None,
    cloud: Cloud | None = None,
    policy: Policy | None = None,
    sample: bool = False,
    seed: int | None = None,
    threads: int | None = None,
) -> Diff:
    """What does the release in `head` change? The answer is no only for a trouble or a finding that is new.

    Args:
        base: The release before it. It is applied first, and what it has and `head` lacks is deleted.
        fail_on: The least severity of a new finding that makes the result not ok.
        catalog: Prices, with the options that `grow` has for them.

    >>> shop.diff("datasets/examples/shop-next.yaml", "datasets/examples/shop/shop.yaml").workloads["change"]
    ['Changed', 'Deleted', 'Changed']
    """
    with running(seed, threads, policy, sample) as run:
        releases, priced = (manifests([base]), manifests([head])), offers(catalog, prices, region, cloud)
        return Diff(self._cluster.diff(run, releases, namespace, fail_on, priced), self)


def compare(
    before: Cluster,
    after: Cluster,
    *,
    fail_on: Severity = "warning",
    catalog: Rows | None = None,
    prices: Rows | None = None,
    region: str | None = None,
    cloud: Cloud | None = None,
    policy: Policy | None = None,
    sample: bool = False,
    seed: int | None = None,
    threads: int | None = None,
) -> Diff:
    """The tables of `Cluster.diff` for any two clusters, each of which is placed first.

    >>> podfit.compare(shop, shop.add_nodes("gpu-a1")).summary["nodes_after"]
    8
    """
    with running(seed, threads, policy, sample) as run:
        priced = offers(catalog, prices, region, cloud)
        return Diff(before._cluster.compare(run, after._cluster, fail_on, priced), after)


def cost(
    self: Cluster,
    catalog: Rows | None = None,
    *,
    by: str = "namespace",
    usage: Rows | Iterable[Rows] | None = None,
    prices: Rows | None = None,
    region: str | None = None,
    cloud: Cloud | None = None,
    policy: Policy | None = None,
    sample: bool = False,
    seed: int | None = None,
    threads: int | None = None,
) -> Cost:
    """Who spends what, by the hour? It needs a `catalog` or `prices`, as `grow` takes them.

    Args:
        by: "namespace", "workload" or "label:KEY".
        usage: Observed use, as `audit` takes it, for what the mean use would cost.

    >>> shop.scale(0.5).cost("datasets/examples/catalog.csv").summary["total"]
    2.54
    """
    with running(seed, threads, policy, sample) as run:
        return Cost(self._cluster.cost(run, offers(catalog, prices, region, cloud), by, usages(usage)), self)


def forecast(
    self: Cluster,
    months: int = 12,
    *,
    growth: Rate | Iterable[Rate] | Mapping[str, Rate],
    catalog: Rows | None = None,
    prices: Rows | None = None,
    region: str | None = None,
    cloud: Cloud | None = None,
    spot: bool = False,
    balance_zones: bool = False,
    survive: str | None = None,
    as_: Literal["fail", "remove"] = "fail",
    require: Literal["full", "available"] = "full",
    reserve: float | str = 0,
    pack: bool = False,
    policy: Policy | None = None,
    sample: bool = False,
    seed: int | None = None,
    threads: int | None = None,
) -> Forecast:
    """When are we full, and what do we buy each month? The options that `grow` has mean the same here.

    Args:
        growth: Monthly, as 0.04 or "4%". Several go as `["4%", "shop/db=2%"]`, or as `{"": 0.04, "shop/db": 0.02}`.

    >>> shop.scale(0.5).forecast(2, growth="5%").months["month"]
    [0, 1, 2]
    """
    if months < 0:
        raise UsageError(f"cannot look {months} months ahead")
    if isinstance(growth, Mapping):
        growth = [f"{scope}={rate}" for scope, rate in growth.items()]
    rates = [
        str(rate) for rate in (growth if isinstance(growth, Iterable) and not isinstance(growth, str) else [growth])
    ]
    with running(seed, threads, policy, sample) as run:
        priced, terms = offers(catalog, prices, region, cloud, spot), (survive, *loss(as_, require), str(reserve), pack)
        return Forecast(self._cluster.forecast(run, months, rates, priced, terms, balance_zones), self)
