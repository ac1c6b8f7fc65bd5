"""Dispatches each cmdlet to its handler. Handler modules are imported on first use."""

from __future__ import annotations

from tierkeep.shell.analysis import UNKNOWN
from tierkeep.shell.powershell.syntax import ScriptBlock
from tierkeep.shell.powershell.values import as_list

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.powershell.parameters import Cmdlet, CmdletCall

_READERS = """
    add-member clear-host compare-object convertfrom-csv convertfrom-json convertfrom-markdown
    convertfrom-stringdata convertto-csv convertto-html convertto-json convertto-xml format-custom
    format-hex format-list format-table format-wide get-acl get-alias get-ciminstance get-clipboard
    get-computerinfo get-culture get-date get-error get-executionpolicy get-filehash get-help
    get-history get-host get-itemproperty get-itempropertyvalue get-job get-member get-module
    get-nettcpconnection get-process get-psdrive get-random get-service get-timezone get-uptime
    get-wmiobject group-object import-clixml import-csv import-powershelldatafile measure-object
    new-guid new-timespan out-default out-host out-null read-host receive-job remove-job
    resolve-dnsname select-string select-xml set-clipboard set-executionpolicy set-strictmode
    start-sleep stop-job stop-process stop-transcript test-connection test-json test-netconnection
    test-path wait-job wait-process write-debug write-error write-host write-information
    write-progress write-verbose write-warning
"""
# The cmdlets that each module handles. A test checks this against the module's CMDLETS.
MODULES = {
    "contents": """
        add-content clear-content compress-archive expand-archive export-alias export-clixml
        export-csv export-formatdata get-content invoke-restmethod invoke-webrequest out-file
        set-content start-bitstransfer start-transcript tee-object
    """,
    "items": """
        clear-item clear-itemproperty copy-item mkdir move-item new-item new-temporaryfile
        remove-item rename-item set-acl set-item set-itemproperty
    """,
    "locations": """
        convert-path get-childitem get-item get-location join-path pop-location push-location
        resolve-path set-location split-path
    """,
    "objects": """
        foreach-object get-unique join-string out-string select-object sort-object where-object
        write-output
    """,
    "session": """
        clear-variable get-command get-variable invoke-command invoke-expression invoke-item
        measure-command new-alias new-object new-variable remove-variable set-alias set-variable
        start-job start-process start-threadjob
    """,
}
_ALIASES = """
    ac=add-content cat=get-content cd=set-location chdir=set-location clc=clear-content
    clear=clear-host cli=clear-item clp=clear-itemproperty cls=clear-host clv=clear-variable
    compare=compare-object copy=copy-item cp=copy-item cpi=copy-item curl=invoke-webrequest
    cvpa=convert-path del=remove-item dir=get-childitem echo=write-output epal=export-alias
    epcsv=export-csv erase=remove-item fl=format-list foreach=foreach-object ft=format-table
    fw=format-wide gal=get-alias gc=get-content gci=get-childitem gcm=get-command gi=get-item
    gl=get-location gm=get-member gp=get-itemproperty gps=get-process group=group-object
    gu=get-unique gv=get-variable icm=invoke-command iex=invoke-expression ii=invoke-item
    ipcsv=import-csv irm=invoke-restmethod iwr=invoke-webrequest ls=get-childitem md=mkdir
    measure=measure-object mi=move-item move=move-item mv=move-item nal=new-alias ni=new-item
    nv=new-variable oh=out-host popd=pop-location pushd=push-location pwd=get-location
    rd=remove-item ren=rename-item ri=remove-item rm=remove-item rmdir=remove-item rni=rename-item
    rv=remove-variable rvpa=resolve-path sajb=start-job sal=set-alias saps=start-process
    sc=set-content select=select-object set=set-variable si=set-item sl=set-location
    sleep=start-sleep sls=select-string sort=sort-object sp=set-itemproperty spps=stop-process
    start=start-process sv=set-variable tee=tee-object type=get-content wget=invoke-webrequest
    where=where-object write=write-output %=foreach-object ?=where-object
"""
ALIASES = {entry.partition("=")[0]: entry.partition("=")[2] for entry in _ALIASES.split()}
# These names are cmdlet aliases on Windows, but native programs on other systems.
ALSO_NATIVE = frozenset(("cat", "cp", "curl", "ls", "mkdir", "mv", "rm", "sort", "tee", "wget"))
# These only run something else, and so are left out of `runs`.
WRAPPERS = frozenset((
    "foreach-object", "invoke-command", "invoke-expression", "measure-command", "start-job",
    "start-process", "start-threadjob",
))  # fmt: skip
_MODULE_OF = {name: module for module, names in MODULES.items() for name in names.split()}
_READER_NAMES = frozenset(_READERS.split())
_PRINTERS = ("write-", "out-")
_VERBS = ("add", "export", "get", "import", "invoke", "new", "register", "save", "set", "trace")


def find(name: str) -> Cmdlet | None:
    if name in _MODULE_OF:
        module = __import__(f"{__name__}.{_MODULE_OF[name]}", fromlist=["CMDLETS"])
        cmdlet: Cmdlet = module.CMDLETS[name]
        return cmdlet
    if name in _READER_NAMES:
        return _read, "| |"
    verb, dash, noun = name.partition("-")
    if verb in _VERBS and dash and noun.isalnum():
        return _unknown, "| OutFile Path |"
    return None


def obeys_what_if(name: str) -> bool:
    ignoring = ("invoke-restmethod", "invoke-webrequest", "get-content")
    return _MODULE_OF.get(name) in ("contents", "items") and name not in ignoring


def run_blocks(call: CmdletCall) -> None:
    """Follow the script blocks among its arguments, such as those of calculated properties."""
    for argument in [*call.bound.values(), *call.surplus]:
        for value in as_list(argument):
            for each in value.values() if isinstance(value, dict) else [value]:
                if isinstance(each, ScriptBlock):
                    call.walker.invoke(each, {"_": UNKNOWN})


def _read(call: CmdletCall) -> None:
    if not call.name.startswith(_PRINTERS):
        run_blocks(call)
        call.output = [UNKNOWN]


def _unknown(call: CmdletCall) -> None:
    """Handle an unknown cmdlet, assuming that it writes `-OutFile`, or `-Path` if it exports."""
    walker = call.walker
    walker.analysis.effects.opaque = True
    walker.write("write", *map(walker.locate, call.texts("outfile")))
    if call.name.startswith("export-"):
        walker.write("write", *call.paths(piped=False))
    _read(call)
