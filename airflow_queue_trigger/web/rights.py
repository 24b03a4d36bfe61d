"""What a user may do, according to Airflow's auth manager.

Each right follows from one that Airflow's roles already have, so that nothing needs setting up. Under the FAB auth
manager it can also be granted by itself.
"""

from enum import Enum
from functools import cached_property
from typing import Any

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.base_user import BaseUser
from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity, DagDetails
from airflow.configuration import conf
from airflow.models.dag import DagModel

# No DAG can have this id, so only a right over all DAGs covers it.
_ALL_DAGS = "~"
_FAB_MANAGER = "FabAuthManager"
_VERBS = {"GET": "read", "POST": "create", "PUT": "edit", "DELETE": "delete"}
_QUEUES, _ITEMS, _TRIGGERS, _CALENDARS = "Queues", "Queue Transactions", "Queue Triggers", "Queue Calendars"


class Right(Enum):
    VIEW_QUEUES = ("GET", _QUEUES)
    CREATE_QUEUES = ("POST", _QUEUES)
    EDIT_QUEUES = ("PUT", _QUEUES)
    DELETE_QUEUES = ("DELETE", _QUEUES)
    VIEW_ITEMS = ("GET", _ITEMS)
    CREATE_ITEMS = ("POST", _ITEMS)
    EDIT_ITEMS = ("PUT", _ITEMS)
    DELETE_ITEMS = ("DELETE", _ITEMS)
    VIEW_TRIGGERS = ("GET", _TRIGGERS)
    CREATE_TRIGGERS = ("POST", _TRIGGERS)
    EDIT_TRIGGERS = ("PUT", _TRIGGERS)
    DELETE_TRIGGERS = ("DELETE", _TRIGGERS)
    VIEW_CALENDARS = ("GET", _CALENDARS)
    CREATE_CALENDARS = ("POST", _CALENDARS)
    EDIT_CALENDARS = ("PUT", _CALENDARS)
    DELETE_CALENDARS = ("DELETE", _CALENDARS)

    def __init__(self, method: Any, resource: str) -> None:
        self.method = method
        self.resource = resource

    @property
    def fab_action(self) -> str:
        return f"can_{_VERBS[self.method]}"

    def __str__(self) -> str:
        return f"{_VERBS[self.method]} {self.resource}"


def _is_fab(manager: object) -> bool:
    # By name, as the FAB provider is optional and slow to import.
    return any(kind.__name__ == _FAB_MANAGER for kind in type(manager).__mro__)


def offer_grants() -> None:
    """Makes the rights known to the FAB auth manager, which can grant only what it knows."""
    manager: Any = get_auth_manager()
    if _is_fab(manager):
        with manager.flask_app.app_context():
            for right in Right:
                manager.security_manager.create_permission(right.fab_action, right.resource)


class Rights:
    """Lasts for one request, and asks the auth manager each question once."""

    def __init__(self, user: BaseUser) -> None:
        self.user = user
        self._manager = get_auth_manager()
        self._answers: dict[tuple[object, ...], bool] = {}

    def has(self, right: Right, dag_id: str | None = None) -> bool:
        """`dag_id` is the DAG of the queue in question. A queue without one takes the right over all DAGs."""
        if dag_id is not None and not self.sees_dag(dag_id):
            return False
        return self._inherits(right, dag_id or _ALL_DAGS) or right in self._grants

    def sees_dag(self, dag_id: str) -> bool:
        return self._on_dag("GET", None, dag_id)

    def runs_dag(self, dag_id: str) -> bool:
        return self._on_dag("POST", DagAccessEntity.RUN, dag_id)

    def sees_anything(self) -> bool:
        return bool(self._manager.is_authorized_dag(method="GET", user=self.user) or self._grants)

    def changes_anything(self) -> bool:
        if any(self.has(right) for right in Right if right.method != "GET"):
            return True
        return bool(self.editable_dags())

    def editable_dags(self) -> set[str]:
        return self._manager.get_authorized_dag_ids(user=self.user, method="PUT")

    def _inherits(self, right: Right, dag_id: str) -> bool:
        if right.resource in (_ITEMS, _TRIGGERS):
            return self._on_dag(right.method, DagAccessEntity.RUN, dag_id)
        if right is Right.VIEW_CALENDARS:
            return self.sees_anything()
        if right is Right.VIEW_QUEUES:
            return self.sees_dag(dag_id)
        # Like pools, queues and calendars are shared by DAGs and kept by those who operate Airflow.
        key = ("pool", right.method)
        if key not in self._answers:
            self._answers[key] = self._manager.is_authorized_pool(method=right.method, user=self.user)
        return self._answers[key]

    @cached_property
    def _grants(self) -> set[Right]:
        # Other auth managers are not asked: the simple one says yes to every method, even for a viewer.
        if not _is_fab(self._manager):
            return set()
        return {
            right
            for right in Right
            if self._manager.is_authorized_custom_view(
                method=right.method, resource_name=right.resource, user=self.user
            )
        }

    @cached_property
    def _has_teams(self) -> bool:
        return conf.getboolean("core", "multi_team")

    def _on_dag(self, method: Any, entity: DagAccessEntity | None, dag_id: str) -> bool:
        key = (method, entity, dag_id)
        if key not in self._answers:
            details = DagDetails(id=dag_id, team_name=DagModel.get_team_name(dag_id) if self._has_teams else None)
            self._answers[key] = self._manager.is_authorized_dag(
                method=method, access_entity=entity, details=details, user=self.user
            )
        return self._answers[key]
