"""Every kind of model, as one type. It is for type checkers, so that a query need not import the kinds it lacks."""

from typing import TypeAlias

from bucketwise.models.constraints import ConstraintNetwork
from bucketwise.models.costs import CostNetwork
from bucketwise.models.diagrams import InfluenceDiagram
from bucketwise.models.dynamic import DynamicNetwork
from bucketwise.models.dynamic_diagrams import DynamicDiagram
from bucketwise.models.graphs import Graph
from bucketwise.models.networks import Network

Diagram: TypeAlias = InfluenceDiagram | DynamicDiagram
AnyModel: TypeAlias = (
    Network | DynamicNetwork | DynamicDiagram | InfluenceDiagram | CostNetwork | ConstraintNetwork | Graph
)
