export { assetColumn, buyOrSell, figure, gain, hash, plain, sideColumn, time } from "./columns.js";
export { confirm, Dialog } from "./dialog.js";
export { Button, Checkbox, Field, Form, Search, Select, useFields } from "./form.js";
export { Badge, Page, Panel, Stat } from "./layout.js";
export { Pager } from "./pager.js";
export { Empty, Failure, Loaded, Loading } from "./states.js";
export { Table, TablePanel } from "./table.js";
export { Tabs } from "./tabs.js";
export { toast } from "./toast.js";
