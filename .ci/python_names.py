"""Fails if the package in the second folder breaks a program that was written against the one in the first."""

import sys

import griffe

old, new = (griffe.load("podfit", search_paths=[folder], allow_inspection=False) for folder in sys.argv[1:])
# `Cluster` takes some methods from other modules, and griffe would see only an attribute there.
methods = new["_cluster.Cluster"].members
for name, member in methods.items():
    if isinstance(member, griffe.Attribute) and isinstance(member.value, griffe.ExprAttribute):
        methods[name] = new.modules_collection[member.value.canonical_path]
breakages = [it.explain() for it in griffe.find_breaking_changes(old, new)]
sys.exit("\n".join(breakages) or None)
